package lane

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A busy loop spends nearly all of a request's span on other requests, so going through every
// landmark would make a span's cost grow with the number that are open. Only windows are gone
// through: round each moment at which the request is known to have had a turn, and round a few
// moments that sample the rest. What lies between two windows is skipped, and is taken for others' turns.

const (
	// A span with no more slices and socket calls than this is gone through whole.
	mostUnskipped = 160
	// So is one on a loop with no other request, and no more socket calls than this.
	mostAlone = 256
	// Fewer than this are not worth skipping.
	leastSkipped = 32
	// A window has this many socket calls or polls on either side of a turn of the request's; of a sample.
	wide, narrow = 12, 2
	samples      = 12
	// mostSearched bounds a search among the calls on one socket.
	mostSearched = 64
)

func count(thread *timeline.Thread, during timeline.Interval) int {
	slices, transfers := thread.Slices(), thread.Transfers()
	return slices.Search(during.To) - slices.Search(during.From) + transfers.Search(during.To) - transfers.Search(during.From)
}

// run fills turns and calls.
func (s *survey) run() {
	s.open = landmark{at: s.Span.From, after: claim{owner: ours}}
	window, sampled := s.Span, record.Time(0)
	// A loop that has no other request and few socket calls spends every slice on this one.
	transfers := s.Thread.Transfers()
	if count(s.Thread, s.Span) > mostUnskipped && (s.Crowded || transfers.Search(s.Span.To)-transfers.Search(s.Span.From) > mostAlone) {
		window.To = s.ahead(window.From, wide)
	}
	for {
		s.window = s.landmarks(s.window[:0], window)
		for _, l := range s.window {
			s.pass(l)
		}
		if window.To >= s.Span.To {
			return
		}
		done := window.To
		if s.hasJustRun() {
			window = timeline.Interval{From: done, To: s.ahead(done, wide)}
			continue
		}
		at, reach := s.nextToSee(done)
		window = timeline.Interval{From: s.back(at, reach, done), To: s.ahead(at, reach)}
		if count(s.Thread, timeline.Interval{From: done, To: window.From}) < leastSkipped {
			window.From = done
		} else {
			s.pass(landmark{at: done, skip: true})
			s.skipped = true
			for i := len(s.turns) - 1; sampled != 0 && i >= 0 && s.turns[i].To > sampled; i-- {
				s.turns[i].sampled = s.turns[i].From <= sampled
			}
		}
		if sampled = 0; reach == narrow {
			sampled = at
		}
	}
}

// hasJustRun reports whether the request had one of the last turns, and so may have more.
func (s *survey) hasJustRun() bool {
	return s.open.after.owner == ours || slices.ContainsFunc(s.turns[max(0, len(s.turns)-narrow):], func(t turn) bool { return t.owner == ours })
}

// nextToSee returns the first moment from one on that needs a window, and how far that must reach.
func (s *survey) nextToSee(from record.Time) (at record.Time, reach int) {
	at = s.Span.To
	if i, _ := slices.BinarySearch(s.Own, from); i < len(s.Own) {
		at = min(at, s.Own[i])
	}
	if sends := s.Thread.Process.Sends(s.Trace); sends.Search(from) < sends.Len() {
		at = min(at, sends.Time(sends.Search(from)))
	}
	if t, ok := s.nextOn(s.Inbound, from, func(record.Transfer) bool { return true }); ok {
		at = min(at, t.End())
	}
	// While a call of the request's is open, it is known what that waits for.
	awaited := from
	s.called = slices.DeleteFunc(s.called, func(socket record.Object) bool {
		isOpen := s.openCall(socket) >= 0
		t, ok := s.nextOn(socket, from, func(t record.Transfer) bool { return isOpen && !t.IsSend() || !isOpen })
		switch {
		case s.callers[socket].owner != ours:
			return true
		case !ok || t.IsSend():
			if isOpen {
				awaited = s.Span.To
			}
			return !isOpen
		case t.Start() >= from:
			at, awaited = min(at, t.Start()), max(awaited, t.Start())
		default:
			at = min(at, t.End())
		}
		return false
	})
	every := s.Span.Duration()/samples + 1
	if sample := s.Span.From.Add((awaited.Sub(s.Span.From)+every/2)/every*every + every/2); sample < at {
		return max(from, sample), narrow
	}
	return at, wide
}

func isReceive(t record.Transfer) bool { return !t.IsSend() }

// nextOn returns the first wanted call on a socket, from a moment to the end of the span.
func (r *Request) nextOn(object record.Object, from record.Time, wanted func(record.Transfer) bool) (record.Transfer, bool) {
	if socket := r.Thread.Process.Timeline().Socket(object); socket != nil {
		list := socket.Transfers()
		first := list.Search(from)
		for i := first; i < min(list.Len(), first+mostSearched) && list.Time(i) < r.Span.To; i++ {
			if t := (record.Transfer{Record: list.At(i)}); t.TID() == r.Thread.TID && wanted(t) {
				return t, true
			}
		}
	}
	return record.Transfer{}, false
}

// sendBefore returns the last send on the socket of a receive.
func (r *Request) sendBefore(receive record.Transfer) (record.Transfer, bool) {
	list := r.Thread.Process.Timeline().Socket(receive.Socket()).Transfers()
	last := list.Search(receive.End()) - 1
	for i := last; i >= max(0, last-mostSearched); i-- {
		if t := (record.Transfer{Record: list.At(i)}); t.IsSend() {
			return t, t.TID() == r.Thread.TID
		}
	}
	return record.Transfer{}, false
}

// claimOfSkipped says whose a send in a skipped stretch was, by the landmarks just before it.
func (s *survey) claimOfSkipped(send record.Transfer) claim {
	if l, _ := s.landmarkOf(send); l.after.owner != nobody {
		return l.after
	}
	s.aside = s.landmarks(s.aside[:0], timeline.Interval{From: s.back(send.End(), 2*narrow, s.Span.From), To: send.End()})
	for _, l := range slices.Backward(s.aside) {
		switch {
		case l.transfer.Record == nil || l.after.owner != nobody:
			return l.after
		case !l.transfer.IsSend(): // the request's own answers are never skipped
			return claim{owner: theirs, weak: true}
		}
	}
	return claim{}
}

// ahead returns the moment of the n-th socket call or poll after another, or the end of the span.
func (r *Request) ahead(from record.Time, n int) record.Time {
	to, transfers := r.Span.To, r.Thread.Transfers()
	if i := transfers.Search(from+1) + n - 1; i < transfers.Len() {
		to = min(to, transfers.Time(i))
	}
	for p := range piecesOf(r.Thread, timeline.Interval{From: from + 1, To: to}) {
		if at, ok := pollIn(p); ok && p.Slice.Type() == record.TypeRun {
			if n--; n == 0 {
				return at
			}
		} else if ok {
			if n--; n == 0 {
				return p.To
			}
		}
	}
	return to
}

// back returns the moment of the n-th socket call or poll before another, or else the earliest allowed.
// A wide window also reaches the loop's last sleep, if that is near: it tells what ended a wait.
func (r *Request) back(at record.Time, n int, earliest record.Time) record.Time {
	from, transfers, list := earliest, r.Thread.Transfers(), r.Thread.Slices()
	if i := transfers.Search(at) - n; i >= 0 {
		from = max(from, transfers.Time(i))
	}
	const mostToSleep = 128
	last, seeksSleep := min(list.Search(at), list.Len()-1), n == wide
	for i := last; i >= 0 && list.Time(i) > earliest; i-- {
		slice := list.At(i)
		if slice.End() <= from && (!seeksSleep || last-i > mostToSleep) {
			break
		}
		p := Piece{Interval: timeline.Of(slice), Thread: r.Thread, Slice: slice}
		polled, ok := pollIn(p)
		if !ok || polled >= at {
			continue
		}
		if p.IsIdle() && (seeksSleep || slice.End() > from) {
			from, seeksSleep = min(from, polled), false
		}
		if n--; n <= 0 && !seeksSleep {
			return max(earliest, polled)
		}
	}
	return max(earliest, from)
}

// isUnclaimedWork reports whether a turn is nobody's, and long enough to matter. It may be the
// request's own work between two waits.
func (t *turn) isUnclaimedWork() bool {
	const slight = 500 * time.Microsecond
	return t.owner == nobody && t.opens.idle.Record == nil && t.Duration() > slight
}

func isSkipped(t turn) bool { return t.opens.skip }
