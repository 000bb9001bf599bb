package calls

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// An exchange that fits a span may fit another request better. These functions say whose it is.

// fit says how well a span fits an exchange.
type fit struct {
	// isTight is set for a client span that began just before the send.
	isTight bool
	misfit  time.Duration
}

func fitOf(s *Span, x *exchange) fit {
	lead, lag := max(0, x.sent.Sub(s.From)-s.Slack/2), (s.To.Sub(x.read()) + s.Slack/2).Abs()
	if s.IsClient && lead <= s.Slack/2+max(lane.HandOff, reachOf(s.Duration())/2) {
		return fit{true, lead + lag}
	}
	return fit{false, lag}
}

func (f fit) isBetter(other fit) bool {
	if f.isTight != other.isTight {
		return f.isTight
	}
	return f.misfit < other.misfit
}

// mayUse reports whether a span may have made calls on a connection. One that only gets a connection may open it. A call on
// an older connection that fills such a span is its last holder's.
func (s *Span) mayUse(socket *timeline.Socket) bool {
	return !s.Acquires || socket.Transfers().Time(0) >= s.From
}

// ownerOf returns the span that fits an exchange best, among those that end soon after its answer.
func (e *Explainer) ownerOf(x *exchange) (owner Span, best fit, found bool) {
	if e.Others == nil || x.answer.Record == nil {
		return owner, best, false
	}
	for s := range e.Others.EndingIn(timeline.Interval{From: x.read().Add(-maxSlack), To: x.read().Add(max(maxEpilogue, reachOf(x.read().Sub(x.sent))))}) {
		if s.From > x.sent || s.To.Add(s.Slack) < x.read() || !s.mayUse(x.socket) {
			continue
		}
		if f := fitOf(&s, x); (f.isTight || f.misfit <= maxEpilogue) && (!found || f.isBetter(best)) {
			owner, best, found = s, f, true
		}
	}
	return owner, best, found
}

// isCallOfAnotherSpan reports whether an exchange fits a client span of another trace closely.
func (e *Explainer) isCallOfAnotherSpan(x *exchange) bool {
	owner, theirs, found := e.ownerOf(x)
	return found && theirs.isTight && owner.Trace != e.Trace
}

// isAnothers reports whether an exchange fits another request better than it fits a span.
func (e *Explainer) isAnothers(s *Span, x *exchange) bool {
	if e.Others == nil {
		return e.isRelayedElsewhere(x)
	}
	if e.OnLoop && !s.IsClient && e.Inbound != 0 {
		if client := e.repliedUpon(x); client != 0 {
			return client != e.Inbound
		}
	}
	owner, theirs, found := e.ownerOf(x)
	if !found || owner.Trace == s.Trace {
		return false
	}
	// Any span may end by chance just after a quick exchange.
	return theirs.isBetter(fitOf(s, x)) && (theirs.isTight || !s.IsClient || x.read().Sub(x.sent) >= maxEpilogue)
}

// isRelayedElsewhere reports whether the thread that read an exchange's answer then replied at once to another client.
func (e *Explainer) isRelayedElsewhere(x *exchange) bool {
	if x.answer.Record == nil || e.Process.Thread(x.answer.TID()) == nil {
		return false
	}
	list := e.Process.Thread(x.answer.TID()).Transfers()
	i := list.Search(x.read() + 1)
	if i == list.Len() || list.Time(i) >= e.To || list.Time(i).Sub(x.read()) > lane.HandOff {
		return false
	}
	next := transferAt(list, i)
	s := e.timeline().Socket(next.Socket())
	return next.IsSend() && s != nil && s.Serves && s.Object != e.Inbound && e.To.Sub(x.read()) > lane.HandOff
}

// repliedUpon returns the socket on which a loop replied because of an exchange's answer, or 0. That is so if the answer is all that
// the loop read between its last reply or sleep and that reply. The order of the two says more than the times of a coarse clock.
func (e *Explainer) repliedUpon(x *exchange) record.Object {
	if x.answer.Record == nil || x.answer.TID() != e.Actor.Thread.TID {
		return 0
	}
	list := e.Actor.Thread.Transfers()
	at := list.Search(x.read())
	// nearest passes over the loop's calls to peers, and returns its next socket call in one direction that no sleep comes before.
	nearest := func(direction int) (t record.Transfer, isReply, found bool) {
		for i := at + direction; i >= 0 && i < list.Len() && i != at+direction*maxParts; i += direction {
			t = transferAt(list, i)
			if between := (timeline.Interval{From: min(t.End(), x.read()), To: max(t.End(), x.read())}); between.Duration() > maxEpilogue || sleepsIn(e.Actor.Thread, between) {
				break
			}
			if s := e.timeline().Socket(t.Socket()); s != nil && (s.Serves || !t.IsSend()) {
				return t, t.IsSend(), true
			}
		}
		return t, false, false
	}
	if _, isReply, found := nearest(-1); found && !isReply {
		return 0
	}
	if t, isReply, _ := nearest(1); isReply {
		return t.Socket()
	}
	return 0
}

func sleepsIn(loop *timeline.Thread, during timeline.Interval) bool {
	for p := range lane.PiecesOf(loop, during) {
		if p.IsIdle() {
			return true
		}
	}
	return false
}
