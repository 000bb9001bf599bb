package follow

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxTransfers bounds a search among the socket calls of one socket or thread.
const maxTransfers = 256

// peer returns the actor at the other end of a wait's socket, if its process is watched.
// If it is not, peer makes the task that the probes saw answering the step's culprit.
func (p *Path) peer(s *Step) awaited {
	if s.Readier.Thread != nil { // it lay in the accept queue of the span's own process
		return awaitedBy(Pool, s.Readier)
	}
	socket := p.Account.Timeline.Socket(s.Object)
	if socket == nil || s.Kind != record.Socket {
		return awaited{}
	}
	var to awaited
	switch other := socket.OtherEnd(); {
	case s.Cause != cause.NetAcceptQueue && s.Culprit != record.Party{} && p.Account.Timeline.Lacks(timeline.Untraced|timeline.Sockets, s.Interval):
		// The peer's socket calls may not all be on record, so the wake-up is the better evidence.
		if other != nil && s.Cause == cause.NetPeer {
			if to = p.answerer(s, other); to.Thread == nil || to.Thread.TID != s.Culprit.TID || to.Answered.Sub(s.To) > lane.HandOff || to.opaque {
				to = awaited{}
			}
		}
	case s.Cause == cause.NetAcceptQueue:
		to = p.acceptor(s, socket, other)
	case other != nil && s.Cause == cause.NetPeer:
		to = p.answerer(s, other)
	case other != nil:
		to = p.reader(s, other)
	}
	switch {
	case to.Thread != nil:
	case s.Culprit != record.Party{}:
		to = p.waker(s)
	default:
		s.Culprit = socket.UnwatchedPeer
	}
	return to
}

// findTransfer returns the first send or receive from a position on, in a direction. It gives up where calls have been coarsened away.
func findTransfer(transfers timeline.Records, from, direction int, send bool) (record.Transfer, bool) {
	for i, n := from, 0; i >= 0 && i < transfers.Len() && n < maxTransfers; i, n = i+direction, n+1 {
		if transfers.IsCut(i+max(0, -direction)) && (n > 0 || direction < 0) {
			break
		}
		if t := (record.Transfer{Record: transfers.At(i)}); t.IsSend() == send {
			return t, true
		}
	}
	return record.Transfer{}, false
}

// authorOf returns the actor that made the socket call or the accept of a record.
func (p *Path) authorOf(r record.Record) awaited {
	if thread := p.Account.Timeline.Thread(r.PID(), r.TID(), r.End()); thread != nil {
		return actorAt(thread, runtimes.After(r), Socket)
	}
	return awaited{}
}

// answerer returns the actor that sent what a wait was for. If nothing was sent, as when
// the wait timed out, it returns the actor that read the request, to be named and not followed.
func (p *Path) answerer(s *Step, other *timeline.Socket) awaited {
	transfers := other.Transfers()
	next := transfers.Search(max(s.From, s.To.Add(-maxDeliveryTime)))
	answer, answered := findTransfer(transfers, next, 1, true)
	if !answered && next > 0 && transfers.Time(next-1) > s.From { // a wait whose end is known only roughly
		answer = record.Transfer{Record: transfers.At(next - 1)}
		answered = answer.IsSend()
	}
	if answered && answer.End() > s.To.Add(maxDeliveryTime) && answer.Turnaround() < answer.End().Sub(s.To)+s.Time/2 && mayLackCalls(p.Account.Timeline, answer, s.Interval) {
		return awaited{} // the true answer was quick, and is not on record
	}
	if answered {
		next = transfers.Search(answer.End())
	}
	request, asked := findTransfer(transfers, next-1, -1, false)
	var to awaited
	switch {
	case answered:
		to = p.authorOf(answer.Record)
		to.Answered = answer.End()
	case asked:
		if own := p.Account.Timeline.Socket(s.Object).Transfers(); own.Search(request.End()) == own.Search(s.To) || request.End() >= s.From {
			to = p.authorOf(request.Record)
		}
		to.opaque = true // it may have handed the request on
	}
	to.Serving = other.Object
	if asked {
		to.Asked = request.End()
	}
	own := p.Account.Timeline.Socket(s.Object).Transfers()
	if sent, ok := findTransfer(own, own.Search(s.From.Add(maxDeliveryTime))-1, -1, true); ok {
		to.trace, _, _ = sent.Traceparent()
		if answered && answer.Turnaround() > 0 && to.Asked < sent.End().Add(-lane.SlowHandOff) { // the peer's receive is not on record
			to.Asked = sent.End()
		}
	}
	return to
}

// mayLackCalls reports whether quick socket calls of the process that made a call may be missing in an interval.
func mayLackCalls(t *timeline.Timeline, call record.Transfer, during timeline.Interval) bool {
	p := t.Process(call.PID(), call.End())
	return p == nil || p.Grain(during.From) > 0 || p.IsGo && t.Lacks(timeline.ShortSpans, during)
}

// reader returns the actor that made room for a send.
func (p *Path) reader(s *Step, other *timeline.Socket) awaited {
	transfers := other.Transfers()
	next := transfers.Search(max(s.From, s.To.Add(-maxDeliveryTime)))
	read, ok := findTransfer(transfers, next, 1, false)
	if !ok {
		read, ok = findTransfer(transfers, next-1, -1, false)
	}
	if !ok {
		return awaited{}
	}
	return p.authorOf(read.Record)
}

// acceptor returns the actor that took a connection from the accept queue. After an overflow
// the wait is for TCP's own timer, so the listener is named and not followed.
func (p *Path) acceptor(s *Step, socket, other *timeline.Socket) awaited {
	if s.Wait.Record != nil && s.Wait.Is(record.HasWaker) && !socket.Local.IsValid() && s.Culprit != (record.Party{}) {
		return p.waker(s)
	}
	var full record.Object
	for i := range min(socket.Events().Len(), maxTransfers) {
		if event := (record.Connection{Record: socket.Events().At(i)}); event.Event() == record.Overflowed {
			full = event.Listener()
		}
	}
	to := p.firstUser(other)
	for _, accepted := range socket.AcceptedByPeer() {
		if to.Thread != nil || accepted.Events().Len() == 0 {
			continue
		}
		// Another listener may have had the port before.
		if event := (record.Connection{Record: accepted.Events().At(0)}); event.Event() == record.Accepted && event.Listener() == full {
			to = p.authorOf(event.Record)
		}
	}
	to.opaque = to.opaque || full != 0 || other == nil
	return to
}

func (p *Path) firstUser(s *timeline.Socket) awaited {
	switch {
	case s == nil:
	case s.Events().Len() > 0 && record.Connection{Record: s.Events().At(0)}.Event() == record.Accepted:
		return p.authorOf(s.Events().At(0))
	case s.Transfers().Len() > 0:
		return p.authorOf(s.Transfers().At(0))
	}
	return awaited{}
}
