package lane

import (
	"cmp"
	"net/netip"
	"slices"
	"sort"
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
	// Marks are those in Span, and in Slack after it.
	Marks []Mark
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
	idle          record.Wait     // the loop sleeps from here on
	transfer      record.Transfer // on a socket by which the process calls out
	first         bool            // the transfer is its connection's first, and has no traceparent
}

type turn struct {
	timeline.Interval
	claim
	opens landmark
	stray bool
	doubt float64
}

// call is the request's send on a socket, and the first receive after it.
type call struct {
	socket record.Object
	sent   record.Time
	answer record.Transfer
	// unclaimed is set if the send came in a turn of nobody's.
	unclaimed bool
}

// Polls reports whether the lane passes through an epoll call, as that of a
// request on an event loop does whenever it awaits something.
func (l Lane) Polls() bool {
	return slices.ContainsFunc(l, func(p Piece) bool { _, ok := pollIn(p); return ok })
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

// landmarks lists them in order, given the thread's whole lane.
func (r *Request) landmarks(whole Lane) []landmark {
	var list []landmark
	for _, p := range whole {
		if at, ok := pollIn(p); ok && p.Slice.Type() == record.TypeWait {
			list = append(list, landmark{at: at, idle: record.Wait{Record: p.Slice}}, landmark{at: p.To, poll: true})
		} else if ok && (len(list) == 0 || at.Sub(list[len(list)-1].at) > sameCall) {
			list = append(list, landmark{at: at, poll: true})
		}
	}
	for _, m := range r.Marks {
		c := claim{owner: theirs, trace: m.Trace}
		if m.Own {
			c.owner = ours
		} else if m.Unsure {
			c = claim{}
		}
		l := landmark{at: m.At, after: c}
		// An imprecise clock can put it in the sleep that followed it.
		if i := sort.Search(len(whole), func(i int) bool { return whole[i].To > m.At }); i < len(whole) && whole[i].IsIdle() && whole[i].From <= m.At {
			l.at = max(r.Span.From, whole[i].From-1)
		}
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
	case socket.Peer() == "":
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

// turns settles the claims, and lists the request's calls. A socket that calls
// out belongs to whoever last sent on it, and so does the turn in which its answer
// is read.
func (r *Request) turns(landmarks []landmark) (list []turn, calls []call) {
	list = make([]turn, 0, len(landmarks)-1)
	callers := map[record.Object]claim{}
	for i, l := range landmarks[:len(landmarks)-1] {
		if t := l.transfer; t.Record != nil {
			open := slices.IndexFunc(calls, func(c call) bool { return c.socket == t.Socket() && c.answer.Record == nil })
			if t.IsSend() {
				if l.after.owner == nobody {
					l.after = list[i-1].claim
				}
				caller := r.callerOf(l, landmarks[i+1:])
				if callers[t.Socket()] = caller; caller.owner != theirs && open < 0 {
					calls = append(calls, call{socket: t.Socket(), sent: t.End(), unclaimed: caller.owner == nobody})
				}
			} else {
				caller, known := callers[t.Socket()]
				if !known {
					caller = claim{owner: theirs, weak: true} // it called before the span began
				}
				if l.after, l.stray = caller, caller.owner == nobody; open >= 0 {
					calls[open].answer = t
				} else if caller.owner == ours { // more of a long answer
					calls = append(calls, call{socket: t.Socket(), sent: lastOwn(list), answer: t})
				}
			}
		}
		next := landmarks[i+1]
		list = append(list, turn{timeline.Interval{From: l.at, To: next.at}, settle(l.after, next.before), l, l.stray, 0.03})
		if l.after.owner != next.before.owner {
			list[i].doubt = 0.15 // untraced work can follow or precede without a landmark
		}
		if l.idle.Record != nil {
			list[i].claim = claim{}
		}
	}
	return list, calls
}

// callerOf says whose a send is. With no traceparent, it goes by the turn that the send is in.
func (r *Request) callerOf(send landmark, later []landmark) claim {
	switch c := send.after; {
	case r.Crowded && send.first && c.owner == ours && !goesOnAfter(send.transfer.Socket(), later):
		return claim{} // whoever waited for the connect may follow our turn with no landmark between
	case !r.Crowded && c.weak:
		return claim{} // the other request has ended
	default:
		return c
	}
}

// goesOnAfter reports whether the request has a turn after a socket's answer, before the loop sleeps again.
func goesOnAfter(socket record.Object, list []landmark) bool {
	answer := slices.IndexFunc(list, func(l landmark) bool {
		return l.transfer.Record != nil && l.transfer.Socket() == socket && !l.transfer.IsSend()
	})
	if answer < 0 {
		return false
	}
	next := slices.IndexFunc(list[answer:], func(l landmark) bool { return l.before.owner == ours || l.idle.Record != nil })
	return next >= 0 && list[answer+next].idle.Record == nil
}

// lastOwn is when the request's latest turn began.
func lastOwn(list []turn) record.Time {
	for _, t := range slices.Backward(list) {
		if t.owner == ours {
			return t.From
		}
	}
	return 0
}

func settle(a, b claim) claim {
	switch {
	case a.owner == b.owner:
		if a.trace == [16]byte{} || a.weak && b.trace != [16]byte{} {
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
