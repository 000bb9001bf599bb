package eventloop

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A busy loop spends nearly all of a request's span on other requests. Going through every boundary
// would make a span's cost grow with the number of requests that are open. So only windows are scanned:
// around each moment at which the request is known to have had a turn, and around a few moments that
// sample the rest. The time between two windows is skipped, and is taken for other requests' turns.

const (
	// maxUnskipped is the most runs, waits and socket calls of a span that is scanned whole.
	maxUnskipped = 160
	// maxCallsAlone is the most socket calls of a span that is scanned whole because it is alone on its loop.
	maxCallsAlone = 256
	// minSkipped is the fewest records that are worth skipping.
	minSkipped = 32
	// turnReach and sampleReach are how many socket calls or polls a window has on either side of
	// a turn of the request's, and of a sample.
	turnReach, sampleReach = 12, 2
	// samples is how many moments sample a span.
	samples = 12
	// maxSocketCalls bounds a search among the calls on one socket.
	maxSocketCalls = 64
	// maxSlicesToSleep bounds the runs and waits that are searched for the loop's last sleep before a turn.
	maxSlicesToSleep = 128
)

func countRecords(thread *timeline.Thread, during timeline.Interval) int {
	return thread.Slices().Count(during) + thread.Transfers().Count(during)
}

// run fills turns and calls.
func (s *scan) run() {
	s.open = boundary{at: s.Span.From, after: claim{owner: ours}}
	window, sampled := s.Span, record.Time(0)
	// A loop that has no other request and few socket calls spends every slice on this one.
	if countRecords(s.Thread, s.Span) > maxUnskipped && (s.IsCrowded || s.Thread.Transfers().Count(s.Span) > maxCallsAlone) {
		window.To = s.ahead(window.From, turnReach)
	}
	for {
		s.window = s.boundaries(s.window[:0], window)
		for _, b := range s.window {
			s.cross(b)
		}
		if window.To >= s.Span.To {
			return
		}
		done := window.To
		if s.hasJustRun() {
			window = timeline.Interval{From: done, To: s.ahead(done, turnReach)}
			continue
		}
		at, reach := s.nextWindow(done)
		window = timeline.Interval{From: s.back(at, reach, done), To: s.ahead(at, reach)}
		if countRecords(s.Thread, timeline.Interval{From: done, To: window.From}) < minSkipped {
			window.From = done
		} else {
			s.cross(boundary{at: done, skip: true})
			s.skipped = true
			for i := len(s.turns) - 1; sampled != 0 && i >= 0 && s.turns[i].To > sampled; i-- {
				s.turns[i].sampled = s.turns[i].From <= sampled
			}
		}
		sampled = 0
		if reach == sampleReach {
			sampled = at
		}
	}
}

// hasJustRun reports whether the request had one of the last turns, and so may have more.
func (s *scan) hasJustRun() bool {
	return s.open.after.owner == ours || slices.ContainsFunc(s.turns[max(0, len(s.turns)-sampleReach):], func(t turn) bool { return t.owner == ours })
}

// nextWindow returns the next moment that needs a window around it, and how far the window must reach.
func (s *scan) nextWindow(from record.Time) (at record.Time, reach int) {
	at = s.Span.To
	if i, _ := slices.BinarySearch(s.OwnMarks, from); i < len(s.OwnMarks) {
		at = min(at, s.OwnMarks[i])
	}
	if sends := s.Thread.Process.Sends(s.Trace); sends.Search(from) < sends.Len() {
		at = min(at, sends.Time(sends.Search(from)))
	}
	if t, ok := s.nextOn(s.Inbound, from, func(record.Transfer) bool { return true }); ok {
		at = min(at, t.End())
	}
	// While a call of the request's is open, it is known what the request awaits, and no sample is needed.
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
		return max(from, sample), sampleReach
	}
	return at, turnReach
}

func isReceive(t record.Transfer) bool { return !t.IsSend() }

// nextOn returns the first wanted call on a socket, from a moment to the end of the span.
func (r *request) nextOn(object record.Object, from record.Time, wanted func(record.Transfer) bool) (record.Transfer, bool) {
	if socket := r.Thread.Process.Timeline().Socket(object); socket != nil {
		list := socket.Transfers()
		first := list.Search(from)
		for i := first; i < min(list.Len(), first+maxSocketCalls) && list.Time(i) < r.Span.To; i++ {
			if t := (record.Transfer{Record: list.At(i)}); t.TID() == r.Thread.TID && wanted(t) {
				return t, true
			}
		}
	}
	return record.Transfer{}, false
}

// sendBefore returns the last send on the socket of a receive.
func (r *request) sendBefore(receive record.Transfer) (record.Transfer, bool) {
	list := r.Thread.Process.Timeline().Socket(receive.Socket()).Transfers()
	last := list.Search(receive.End()) - 1
	for i := last; i >= max(0, last-maxSocketCalls); i-- {
		if t := (record.Transfer{Record: list.At(i)}); t.IsSend() {
			return t, t.TID() == r.Thread.TID
		}
	}
	return record.Transfer{}, false
}

// claimOfSkipped says whose a send in a skipped stretch was, by the boundaries just before it.
func (s *scan) claimOfSkipped(send record.Transfer) claim {
	if b, _ := s.boundaryAtTransfer(send); b.after.owner != nobody {
		return b.after
	}
	s.aside = s.boundaries(s.aside[:0], timeline.Interval{From: s.back(send.End(), 2*sampleReach, s.Span.From), To: send.End()})
	for _, b := range slices.Backward(s.aside) {
		switch {
		case b.transfer.Record == nil || b.after.owner != nobody:
			return b.after
		case !b.transfer.IsSend(): // the request's own answers are never skipped
			return claim{owner: theirs, weak: true}
		}
	}
	return claim{}
}

// ahead returns the moment of the n-th socket call or poll after another, or the end of the span.
func (r *request) ahead(from record.Time, n int) record.Time {
	to, transfers := r.Span.To, r.Thread.Transfers()
	if i := transfers.Search(from+1) + n - 1; i < transfers.Len() {
		to = min(to, transfers.Time(i))
	}
	for p := range lane.PiecesOf(r.Thread, timeline.Interval{From: from + 1, To: to}) {
		at, ok := p.Polled()
		if !ok {
			continue
		}
		n--
		if n == 0 && p.IsRun() {
			return at
		} else if n == 0 {
			return p.To
		}
	}
	return to
}

// back returns the moment of the n-th socket call or poll before another, or else the earliest allowed.
// The window around a turn also reaches the loop's last sleep, if that is near: the sleep tells what ended a wait.
func (r *request) back(at record.Time, n int, earliest record.Time) record.Time {
	from, transfers, list := earliest, r.Thread.Transfers(), r.Thread.Slices()
	if i := transfers.Search(at) - n; i >= 0 {
		from = max(from, transfers.Time(i))
	}
	last, seeksSleep := min(list.Search(at), list.Len()-1), n == turnReach
	for i := last; i >= 0 && list.Time(i) > earliest; i-- {
		slice := list.At(i)
		if slice.End() <= from && (!seeksSleep || last-i > maxSlicesToSleep) {
			break
		}
		p := lane.Piece{Interval: timeline.Of(slice), Thread: r.Thread, Slice: slice}
		polled, ok := p.Polled()
		if !ok || polled >= at {
			continue
		}
		if p.IsIdle() && (seeksSleep || slice.End() > from) {
			from, seeksSleep = min(from, polled), false
		}
		n--
		if n <= 0 && !seeksSleep {
			return max(earliest, polled)
		}
	}
	return max(earliest, from)
}
