package eventloop

import (
	"slices"
	"sync"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// turn is the loop's time from one boundary to the next.
type turn struct {
	timeline.Interval
	claim
	// opens is the boundary at its start.
	opens boundary
	// sampled is set if the turn stands for the stretch that is skipped after it.
	sampled bool
	rule    *rule.Rule
}

// isUnclaimedWork reports whether a turn is nobody's, and long enough to matter. It may be the
// request's own work between two waits.
func (t *turn) isUnclaimedWork() bool {
	return t.owner == nobody && t.opens.idle.Record == nil && t.Duration() > minUnclaimedWork
}

func isSkipped(t turn) bool { return t.opens.skip }

// call is a send that may be the request's, and the first receive on the same socket after it.
type call struct {
	socket record.Object
	sent   record.Time
	answer record.Transfer
	// unclaimed is set if the send came in a turn of nobody's.
	unclaimed bool
}

// caller says whose the last send on a socket was, and when.
type caller struct {
	claim
	sent record.Time
}

// scan goes through a loop's boundaries for one request, decides whose each turn is, and lists the
// request's calls. A client socket belongs to whoever last sent on it, and so does the turn in which
// the answer is read.
type scan struct {
	request
	turns   []turn
	calls   []call
	callers map[record.Object]caller
	// called lists the sockets on which the request's send was the last.
	called []record.Object
	// open began the turn that has yet to end.
	open    boundary
	skipped bool

	// Buffers: the current window's boundaries, those of a look to one side of it, and marks.
	window, aside []boundary
	marks         []runtimes.Mark
}

var scans = sync.Pool{New: func() any { return &scan{callers: map[record.Object]caller{}} }}

// release drops the scan's references to the timeline, and keeps its buffers for another request.
func (s *scan) release() {
	clear(s.turns)
	clear(s.calls)
	clear(s.callers)
	clear(s.window[:cap(s.window)])
	clear(s.aside[:cap(s.aside)])
	*s = scan{turns: s.turns[:0], calls: s.calls[:0], callers: s.callers, called: s.called[:0], window: s.window[:0], aside: s.aside[:0], marks: s.marks}
	scans.Put(s)
}

// cross ends the open turn at a boundary, and begins the next.
func (s *scan) cross(next boundary) {
	t := turn{Interval: timeline.Interval{From: s.open.at, To: next.at}, claim: stronger(s.open.after, next.before), opens: s.open, rule: turnClaimedTwice}
	if s.open.after.owner != next.before.owner {
		t.rule = turnClaimedOnce
	}
	if s.open.idle.Record != nil {
		t.claim = claim{}
	} else if s.open.skip {
		t.claim = claim{owner: theirs, weak: true}
	}
	s.turns = append(s.turns, t)
	if next.transfer.Record != nil && next.transfer.IsSend() {
		if next.after.owner == nobody {
			next.after = t.claim
		}
		s.noteSend(next.transfer, s.callerOf(next))
	} else if next.transfer.Record != nil {
		next.after = s.noteReceive(next.transfer)
		next.unowned = next.after.owner == nobody
	}
	s.open = next
}

// openCall returns the position in calls of a socket's unanswered one, or -1.
func (s *scan) openCall(socket record.Object) int {
	return slices.IndexFunc(s.calls, func(c call) bool { return c.socket == socket && c.answer.Record == nil })
}

func (s *scan) noteSend(t record.Transfer, by claim) {
	if by.owner == ours && !slices.Contains(s.called, t.Socket()) {
		s.called = append(s.called, t.Socket())
	}
	s.callers[t.Socket()] = caller{by, t.End()}
	if by.owner != theirs && s.openCall(t.Socket()) < 0 && !s.lacksAnswer(t) {
		s.calls = append(s.calls, call{socket: t.Socket(), sent: t.End(), unclaimed: by.owner == nobody})
	}
}

// lacksAnswer reports whether what followed a send on its socket was too quick to survive coarsening.
func (r *request) lacksAnswer(send record.Transfer) bool {
	if r.Thread.Process.Grain(send.End()) == 0 {
		return false
	}
	calls := r.Thread.Process.Timeline().Socket(send.Socket()).Transfers()
	return calls.IsCut(calls.Search(send.End() + 1))
}

// noteReceive returns whose the answer is.
func (s *scan) noteReceive(t record.Transfer) claim {
	if s.skipped || s.Thread.Process.Grain(t.End()) > 0 {
		if send, ok := s.sendBefore(t); ok && send.End() > max(s.Span.From, s.callers[t.Socket()].sent) {
			s.noteSend(send, s.claimOfSkipped(send))
		}
	}
	by, known := s.callers[t.Socket()]
	if !known {
		by.claim = claim{owner: theirs, weak: true} // the call was made before the span began
	}
	if open := s.openCall(t.Socket()); open >= 0 {
		s.calls[open].answer = t
	} else if by.owner == ours { // more of a long answer
		s.calls = append(s.calls, call{socket: t.Socket(), sent: lastOwnStart(s.turns), answer: t})
	}
	return by.claim
}

// callerOf says whose a send is. With no traceparent, that is whoever has the turn that the send is in.
func (s *scan) callerOf(send boundary) claim {
	switch c := send.after; {
	case s.IsCrowded && send.first && c.owner == ours && !s.goesOnAfter(send.transfer):
		return claim{} // another request that awaited the connect can follow our turn with no boundary between
	case !s.IsCrowded && c.weak:
		return claim{} // the other request has ended
	default:
		return c
	}
}

// goesOnAfter reports whether the request has a turn after the answer to a send, before the loop sleeps again.
func (s *scan) goesOnAfter(send record.Transfer) bool {
	answer, ok := s.nextOn(send.Socket(), send.End(), isReceive)
	if !ok {
		return false
	}
	s.aside = s.boundaries(s.aside[:0], timeline.Interval{From: answer.End(), To: s.ahead(answer.End(), 2*turnReach)})
	next := slices.IndexFunc(s.aside, func(b boundary) bool { return b.before.owner == ours || b.idle.Record != nil })
	return next >= 0 && s.aside[next].idle.Record == nil
}

// lastOwnStart returns when the request's latest turn began, or 0.
func lastOwnStart(list []turn) record.Time {
	for _, t := range slices.Backward(list) {
		if t.owner == ours {
			return t.From
		}
	}
	return 0
}

// stronger decides between the claims of a turn's two boundaries. Of two that agree, it returns the one with a trace.
func stronger(a, b claim) claim {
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
