package lane

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// An event loop switches between requests without the kernel's knowledge. Its
// time is cut into turns at the landmarks that we do see: polls, socket calls, and
// the starts and ends of spans. A landmark may claim the turn before it and the
// turn after it for a request. A turn goes to the stronger claim, and to nobody
// if two equal claims disagree.

// Mark is the start or the end of another span on the same thread.
type Mark struct {
	At    record.Time
	IsEnd bool
	// Unsure is set for a start that may lie before the request's or after it.
	Unsure bool
	// Own is set for a descendant of the request's span.
	Own   bool
	Trace [16]byte
}

// Request is a span on an event loop.
type Request struct {
	Thread *timeline.Thread
	Span   timeline.Interval
	// Slack is how much later than Span the span may really lie.
	Slack time.Duration
	// Coarse is set if its SDK cuts times to the millisecond.
	Coarse bool
	Trace  [16]byte
	// Inbound is the socket on which the request came, or 0.
	Inbound record.Object
	// Marks, if set, appends those that lie in an interval, and in Span or in Slack after it.
	Marks func([]Mark, timeline.Interval) []Mark
	// Own has, in order, the moments of those marks that are the request's own.
	Own []record.Time
	// Calls are the client spans among the request's own.
	Calls []timeline.Interval
	// Crowded is set if other requests are known to be open meanwhile.
	Crowded bool
	// Collector is where the process sends its spans, if that is known.
	Collector netip.AddrPort
}

type owner uint8

const (
	nobody owner = iota
	ours
	theirs
)

type claim struct {
	owner owner
	weak  bool
	trace [16]byte
}

type landmark struct {
	at            record.Time
	before, after claim
	poll          bool
	stray         bool            // the loop reads what may be meant for any request
	first         bool            // the transfer is its connection's first, and has no traceparent
	skip          bool            // the landmarks from here to the next are passed over
	idle          record.Wait     // the loop sleeps from here on
	transfer      record.Transfer // on a socket by which the process calls out
}

// Polls reports whether a thread passes through an epoll call in an interval, as that of a
// request on an event loop does whenever it awaits something.
func Polls(thread *timeline.Thread, during timeline.Interval) bool {
	for p := range piecesOf(thread, during) {
		if _, ok := pollIn(p); ok {
			return true
		}
	}
	return false
}

// SleepsInPoll reports whether a thread blocks in epoll in an interval. Of a long one, it looks at
// a number of slices at either end.
func SleepsInPoll(thread *timeline.Thread, during timeline.Interval, most int) bool {
	list := thread.Slices()
	first, end := list.Search(during.From+1), min(list.Len(), list.Search(during.To)+1)
	for i := first; i < end; i++ {
		if i == first+most {
			i = max(i, end-most)
		}
		if p := (Piece{Thread: thread, Slice: list.At(i)}); p.IsIdle() && p.Slice.Start() < during.To {
			return true
		}
	}
	return false
}

// IsIdle reports whether the piece is a thread's sleep in epoll.
func (p *Piece) IsIdle() bool {
	return p.Slice != nil && p.Slice.Type() == record.TypeWait && isIdle(p.Thread, record.Wait{Record: p.Slice})
}

func pollIn(p Piece) (record.Time, bool) {
	if p.Slice.Type() == record.TypeRun {
		at, ok := record.Run{Record: p.Slice}.Polled()
		return at, ok && p.Contains(at)
	}
	return p.From, isIdle(p.Thread, record.Wait{Record: p.Slice})
}

func isIdle(thread *timeline.Thread, wait record.Wait) bool {
	return !wait.Is(record.Preempted) && thread.Process.Timeline().Syscalls.Class(wait.Syscall()) == syscalls.Epoll
}

// A poll that returns this soon after a sleep is the call that slept.
const sameCall = 30 * time.Microsecond

// A mark lies at most this long after the turn that it belongs to.
const markLag = 2 * time.Millisecond

// landmarks appends, in order, those from a window's start up to its end. One that reaches the
// end of the span has that for its last.
func (s *survey) landmarks(list []landmark, window timeline.Interval) []landmark {
	first, isLast := len(list), window.To >= s.Span.To
	if isLast {
		window.To = s.Span.To.Add(s.Slack) + 1
	}
	add := func(l landmark) {
		if window.From <= l.at && l.at < window.To {
			list = append(list, l)
		}
	}
	var polled record.Time
	for p := range piecesOf(s.Thread, timeline.Interval{From: window.From.Add(-sameCall), To: window.To}.Clip(s.Span)) {
		if at, ok := pollIn(p); ok && p.Slice.Type() == record.TypeWait {
			add(landmark{at: at, idle: record.Wait{Record: p.Slice}})
			polled = p.To
			add(landmark{at: polled, poll: true})
		} else if ok && at.Sub(polled) > sameCall {
			polled = at
			add(landmark{at: at, poll: true})
		}
	}
	if s.Marks != nil {
		s.marks = s.Marks(s.marks[:0], timeline.Interval{From: window.From, To: window.To.Add(markLag)})
		for _, m := range s.marks {
			add(s.landmarkAt(m))
		}
	}
	transfers, until := s.Thread.Transfers(), min(window.To, s.Span.To.Add(s.Slack))
	for i := transfers.Search(max(window.From, s.Span.From+1)); i < transfers.Len() && transfers.Time(i) < until; i++ {
		if l, ok := s.landmarkOf(record.Transfer{Record: transfers.At(i)}); ok {
			add(l)
		}
	}
	slices.SortStableFunc(list[first:], func(a, b landmark) int { return cmp.Compare(a.at, b.at) })
	if !isLast {
		return list
	}

	// With an imprecise clock, the span may have ended after another's turn.
	end := landmark{at: s.Span.To, before: claim{owner: ours}}
	inside, _ := slices.BinarySearchFunc(list[first:], s.Span.To, func(l landmark, t record.Time) int { return cmp.Compare(l.at, t) })
	if slices.ContainsFunc(list[first+inside:], func(l landmark) bool { return l.before.owner == theirs }) {
		end.before = claim{}
	}
	return append(list[:first+inside], end)
}

func (r *Request) landmarkAt(m Mark) landmark {
	c := claim{owner: theirs, trace: m.Trace}
	if m.Own {
		c.owner = ours
	} else if m.Unsure {
		c = claim{}
	}
	l := landmark{at: m.At, after: c}
	// An imprecise clock can put it in the sleep that followed it.
	if list := r.Thread.Slices(); m.At < r.Span.To {
		if i := list.Search(m.At + 1); i < list.Len() {
			if p := (Piece{Thread: r.Thread, Slice: list.At(i)}); p.IsIdle() && p.Slice.Start() <= m.At {
				l.at = max(r.Span.From, p.Slice.Start()-1)
			}
		}
	}
	if m.IsEnd {
		l.before, l.after.weak = c, !m.Own
	}
	return l
}

func (r *Request) landmarkOf(t record.Transfer) (landmark, bool) {
	socket := r.Thread.Process.Timeline().Socket(t.Socket())
	l := landmark{at: t.End()}
	trace, _, traced := t.Traceparent()
	c := claim{owner: theirs, trace: trace}
	switch {
	case !socket.HasPeer():
		l.stray = true // a loop's workers wake it through a socket pair
		return l, !t.IsSend()
	case socket.Remote == r.Collector && r.Collector.IsValid():
		return l, false // the SDK's export is no request's call
	case !socket.Serves:
		if l.transfer = t; !traced {
			l.first = socket.Local.IsValid() && socket.IsStream && socket.Transfers().Search(t.End()) == 0
			return l, true
		}
		if trace == r.Trace {
			c.owner = ours
		}
		l.before, l.after = c, c
		return l, true
	case t.Socket() == r.Inbound:
		c.owner = ours
	}
	if c.weak = r.Inbound == 0; c.weak && t.IsSend() {
		return l, true // it may be the request's own answer
	}
	if l.after = c; t.IsSend() {
		l.before, l.after.weak = c, true
	}
	return l, true
}
