package lane

import (
	"slices"
	"sync"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

type turn struct {
	timeline.Interval
	claim
	opens landmark
	stray bool
	// sampled is set if the turn stands for the stretch that is skipped after it.
	sampled bool
	doubt   float64
}

// call is the request's send on a socket, and the first receive after it.
type call struct {
	socket record.Object
	sent   record.Time
	answer record.Transfer
	// unclaimed is set if the send came in a turn of nobody's.
	unclaimed bool
}

// caller is whose the last send on a socket was.
type caller struct {
	claim
	sent record.Time
}

// survey settles the turns of one request, and lists its calls. A socket that calls
// out belongs to whoever last sent on it, and so does the turn in which its answer
// is read.
type survey struct {
	Request
	turns   []turn
	calls   []call
	callers map[record.Object]caller
	// called lists the sockets on which the request's send was the last.
	called []record.Object
	// open began the turn that has yet to end.
	open    landmark
	skipped bool

	window, aside []landmark
	marks         []Mark
}

var surveys = sync.Pool{New: func() any { return &survey{callers: map[record.Object]caller{}} }}

// release drops the survey's hold on a timeline, and keeps its buffers for another.
func (s *survey) release() {
	clear(s.turns)
	clear(s.calls)
	clear(s.callers)
	clear(s.window[:cap(s.window)])
	clear(s.aside[:cap(s.aside)])
	*s = survey{turns: s.turns[:0], calls: s.calls[:0], callers: s.callers, called: s.called[:0], window: s.window[:0], aside: s.aside[:0], marks: s.marks}
	surveys.Put(s)
}

// pass ends the open turn at a landmark, and begins the next.
func (s *survey) pass(next landmark) {
	t := turn{Interval: timeline.Interval{From: s.open.at, To: next.at}, claim: settle(s.open.after, next.before), opens: s.open, stray: s.open.stray, doubt: 0.03}
	if s.open.after.owner != next.before.owner {
		t.doubt = 0.15 // untraced work can follow or precede without a landmark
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
		next.stray = next.after.owner == nobody
	}
	s.open = next
}

func (s *survey) openCall(socket record.Object) int {
	return slices.IndexFunc(s.calls, func(c call) bool { return c.socket == socket && c.answer.Record == nil })
}

func (s *survey) noteSend(t record.Transfer, by claim) {
	if by.owner == ours && !slices.Contains(s.called, t.Socket()) {
		s.called = append(s.called, t.Socket())
	}
	if s.callers[t.Socket()] = (caller{by, t.End()}); by.owner != theirs && s.openCall(t.Socket()) < 0 {
		s.calls = append(s.calls, call{socket: t.Socket(), sent: t.End(), unclaimed: by.owner == nobody})
	}
}

// noteReceive returns whose the answer is.
func (s *survey) noteReceive(t record.Transfer) claim {
	if s.skipped {
		if send, ok := s.sendBefore(t); ok && send.End() > max(s.Span.From, s.callers[t.Socket()].sent) {
			s.noteSend(send, s.claimOfSkipped(send))
		}
	}
	by, known := s.callers[t.Socket()]
	if !known {
		by.claim = claim{owner: theirs, weak: true} // it called before the span began
	}
	if open := s.openCall(t.Socket()); open >= 0 {
		s.calls[open].answer = t
	} else if by.owner == ours { // more of a long answer
		s.calls = append(s.calls, call{socket: t.Socket(), sent: lastOwn(s.turns), answer: t})
	}
	return by.claim
}

// callerOf says whose a send is. With no traceparent, it goes by the turn that the send is in.
func (s *survey) callerOf(send landmark) claim {
	switch c := send.after; {
	case s.Crowded && send.first && c.owner == ours && !s.goesOnAfter(send.transfer):
		return claim{} // whoever waited for the connect may follow our turn with no landmark between
	case !s.Crowded && c.weak:
		return claim{} // the other request has ended
	default:
		return c
	}
}

// goesOnAfter reports whether the request has a turn after the answer to a send, before the loop sleeps again.
func (s *survey) goesOnAfter(send record.Transfer) bool {
	answer, ok := s.nextOn(send.Socket(), send.End(), isReceive)
	if !ok {
		return false
	}
	s.aside = s.landmarks(s.aside[:0], timeline.Interval{From: answer.End(), To: s.ahead(answer.End(), 2*wide)})
	next := slices.IndexFunc(s.aside, func(l landmark) bool { return l.before.owner == ours || l.idle.Record != nil })
	return next >= 0 && s.aside[next].idle.Record == nil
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
