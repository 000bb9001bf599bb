package calls

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// addWaitsBeforeCalls explains the long waits that ended with a call: for its connection, for its peer's address, or for
// the loop that was to send it. A client span that made no call may be such a wait and nothing else.
func (e *Explainer) addWaitsBeforeCalls() {
	since := e.From
	for i := range e.own {
		x := &e.own[i]
		if wait := (timeline.Interval{From: since, To: x.sent}); wait.To > wait.From && e.isLong(e.freeIn(wait, e.mayPrecedeCall)) {
			e.explainWaitFor(x, wait)
		}
		since = max(since, min(x.read(), e.To))
	}
	e.overlay(e.mayPrecedeCall)
	for i := range e.clients {
		if c := &e.clients[i]; e.isLong(e.freeIn(c.Interval, e.mayPrecedeCall)) && !e.hasExchangeIn(c.Interval) {
			e.explainSpanWithoutCall(c)
		}
	}
	if len(e.clients) == 0 && len(e.own) == 0 && e.OnLoop && e.isLong(e.freeIn(e.Interval, e.mayPrecedeCall)) {
		e.explainSpanWithoutCall(&e.Span)
	}
	e.overlay(e.mayPrecedeCall)
}

// mayPrecedeCall is isInferred, but a timer that is known to have resumed the request stays its own.
func (e *Explainer) mayPrecedeCall(p *lane.Piece) bool {
	return e.isInferred(p) && p.Park != record.ParkSleep && (!timesOut(p) || p.Duration() < lane.SlowHandOff) && (p.Park != record.ParkRunnable || p.Duration() < lane.SlowHandOff)
}

func (e *Explainer) hasExchangeIn(during timeline.Interval) bool {
	return slices.ContainsFunc(e.own, func(x exchange) bool { return during.Contains(x.sent) })
}

func (e *Explainer) explainWaitFor(x *exchange, wait timeline.Interval) {
	if x.socket.IsDNS || x.isFirst() && e.addLookups(wait) {
		return
	}
	if e.addPoolWait(x.socket, wait, false) || x.send.Record == nil {
		return
	}
	// A loop that has worked without a pause since before the request had anything to send was busy with others.
	if sender := e.Process.Thread(x.send.TID()); sender != nil && sender != e.Actor.Thread && sender.UsesEpoll && !e.Process.IsGo && isBusy(sender, wait) {
		e.addUnread(wait, sender)
	}
}

// explainSpanWithoutCall explains a span that only got a connection or an address, or failed to.
func (e *Explainer) explainSpanWithoutCall(s *Span) {
	if s.Failed {
		e.addLookups(s.Interval)
		return
	}
	if s.IsClient && e.addLookups(s.Interval) {
		return
	}
	// The connection was another request's until just before the span ended.
	window := before(s.To.Add(s.Slack+1), s.Slack+reachOf(s.Duration()))
	var sockets []*timeline.Socket
	for _, t := range slices.Backward(e.transfersIn(window, isAnswer)) {
		if socket := clientOf(e.timeline(), t); socket != nil && socket.IsStream && len(sockets) < maxReleases && !slices.Contains(sockets, socket) {
			sockets = append(sockets, socket)
		}
	}
	for _, socket := range sockets {
		if e.addPoolWait(socket, timeline.Interval{From: s.From, To: s.To.Add(s.Slack)}, s.IsClient) {
			return
		}
	}
}

// maxReleases bounds the connections that a span is tested to have waited for.
const maxReleases = 4
