package lane

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/syscalls"
	"github.com/underspan/underspan/internal/timeline"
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
	Trace [16]byte
	// Inbound is the socket on which the request came, or 0.
	Inbound record.Object
	// Marks are those in Span, and in Slack after it.
	Marks []Mark
	// Crowded is set if other requests are known to be open meanwhile.
	Crowded bool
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
	idle          record.Wait     // the loop sleeps from here on
	transfer      record.Transfer // on a socket by which the process calls out
}

type turn struct {
	timeline.Interval
	claim
	opens landmark
}

// Polls reports whether the lane passes through an epoll call, as that of a
// request on an event loop does whenever it awaits something.
func (l Lane) Polls() bool {
	return slices.ContainsFunc(l, func(p Piece) bool { _, ok := pollIn(p); return ok })
}

func pollIn(p Piece) (record.Time, bool) {
	if p.Slice.Type() == record.TypeRun {
		at, ok := record.Run{Record: p.Slice}.Polled()
		return at, ok && p.Contains(at)
	}
	wait := record.Wait{Record: p.Slice}
	return p.From, !wait.Is(record.Preempted) && p.Thread.Process.Timeline().Syscalls.Class(wait.Syscall()) == syscalls.Epoll
}

// landmarks lists them in order, given the thread's whole lane.
func (r *Request) landmarks(whole Lane) []landmark {
	var list []landmark
	for _, p := range whole {
		if at, ok := pollIn(p); ok && p.Slice.Type() == record.TypeWait {
			list = append(list, landmark{at: at, idle: record.Wait{Record: p.Slice}}, landmark{at: p.To})
		} else if ok {
			list = append(list, landmark{at: at})
		}
	}
	for _, m := range r.Marks {
		c := claim{owner: theirs, trace: m.Trace}
		if m.Own {
			c.owner = ours
		}
		l := landmark{at: m.At, after: c}
		if m.IsEnd {
			l.before, l.after.weak = c, !m.Own
		}
		list = append(list, l)
	}
	transfers := r.Thread.Transfers()
	for i := transfers.Search(r.Span.From + 1); i < transfers.Len() && transfers.Time(i) < r.Span.To.Add(r.Slack); i++ {
		if l, ok := r.landmarkOf(record.Transfer{Record: transfers.At(i)}); ok {
			list = append(list, l)
		}
	}
	slices.SortStableFunc(list, func(a, b landmark) int { return cmp.Compare(a.at, b.at) })

	// With an imprecise clock, the span may have ended after another's turn.
	end := landmark{at: r.Span.To, before: claim{owner: ours}}
	inside, _ := slices.BinarySearchFunc(list, r.Span.To, func(l landmark, t record.Time) int { return cmp.Compare(l.at, t) })
	if slices.ContainsFunc(list[inside:], func(l landmark) bool { return l.before.owner == theirs }) {
		end.before = claim{}
	}
	return slices.Concat([]landmark{{at: r.Span.From, after: claim{owner: ours}}}, list[:inside], []landmark{end})
}

func (r *Request) landmarkOf(t record.Transfer) (landmark, bool) {
	socket := r.Thread.Process.Timeline().Socket(t.Socket())
	l := landmark{at: t.End()}
	trace, _, traced := t.Traceparent()
	c := claim{owner: theirs, trace: trace}
	switch {
	case socket == nil || socket.Peer() == "":
		return l, false // a loop wakes itself through a socket pair
	case !socket.Serves:
		if l.transfer = t; !traced {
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
	c.weak = r.Inbound == 0
	if l.after = c; t.IsSend() {
		l.before, l.after.weak = c, true
	}
	return l, true
}

// turns settles the claims. A socket that calls out belongs to whoever last sent
// on it, and so does the turn in which its answer is read.
func turns(landmarks []landmark) []turn {
	list := make([]turn, 0, len(landmarks)-1)
	callers := map[record.Object]claim{}
	for i, l := range landmarks[:len(landmarks)-1] {
		if t := l.transfer; t.Record != nil && t.IsSend() {
			if l.after.owner == nobody {
				l.after = list[i-1].claim
			}
			callers[t.Socket()] = l.after
		} else if t.Record != nil {
			l.after = callers[t.Socket()]
		}
		next := landmarks[i+1]
		list = append(list, turn{timeline.Interval{From: l.at, To: next.at}, settle(l.after, next.before), l})
		if l.idle.Record != nil {
			list[i].claim = claim{}
		}
	}
	// A turn that ends in a send goes on after it.
	for i := len(list) - 2; i >= 0; i-- {
		if t := list[i+1].opens.transfer; list[i].owner == nobody && list[i].opens.idle.Record == nil && t.Record != nil && t.IsSend() {
			list[i].claim = list[i+1].claim
		}
	}
	return list
}

func settle(a, b claim) claim {
	switch {
	case a.owner == b.owner:
		if b.trace != [16]byte{} {
			return b
		}
		return a
	case b.owner == nobody, a.owner != nobody && b.weak && !a.weak:
		return a
	case a.owner == nobody, a.weak && !b.weak:
		return b
	}
	return claim{}
}
