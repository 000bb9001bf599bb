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

// mayPrecedeCall is isInferred, less the long waits that a timer is known to have ended, or a busy loop to have caused.
func (e *Explainer) mayPrecedeCall(p *lane.Piece) bool {
	return e.isInferred(p) && (!timesOut(p) || p.Duration() < lane.SlowHandOff) && (p.Park != record.ParkRunnable || p.Duration() < lane.SlowHandOff)
}

func (e *Explainer) hasExchangeIn(during timeline.Interval) bool {
	return slices.ContainsFunc(e.own, func(x exchange) bool { return x.rule != byEnd && during.Contains(x.sent) })
}

func (e *Explainer) explainWaitFor(x *exchange, wait timeline.Interval) {
	if x.socket.IsDNS || (x.isFirst() || x.rule == byEnd) && e.addLookups(wait) {
		return
	}
	if e.awaitedWorkerOf(x, wait) || e.addPoolWait(x.socket, wait, e.isAcquiring(wait)) || x.send.Record == nil {
		return
	}
	// A loop that has worked without a pause since before the request had anything to send was busy with others.
	// If it is the request's own loop, those others must be known.
	if sender := e.Process.Thread(x.send.TID()); sender != nil && sender.UsesEpoll && !e.Process.IsGo && isBusy(sender, wait) &&
		(sender != e.Actor.Thread || e.longestTurn(sender, wait) != [16]byte{}) {
		e.addUnread(wait, sender)
	}
}

// awaitedWorkerOf reports whether the worker that made a call was busy with another's during the wait before it. It is the worker that
// the request lacked then, and that worker's connection only comes with it.
func (e *Explainer) awaitedWorkerOf(x *exchange, wait timeline.Interval) bool {
	i := slices.IndexFunc(e.clients, func(c Span) bool { return ranOnWorker(&c) && c.Contains(x.sent) })
	return i >= 0 && e.usesWorkers() && !e.isInClientSpan(wait) &&
		usesSocketIn(e.clients[i].Actor.Thread, timeline.Interval{From: wait.From.Add(wait.Duration() / 2), To: e.clients[i].From}, func(t record.Transfer, s *timeline.Socket) bool {
			return isAnswer(t) && s.HasSamePeer(x.socket)
		})
}

// isAcquiring reports whether most of a wait lies in a span that gets a connection.
func (e *Explainer) isAcquiring(wait timeline.Interval) bool {
	return slices.ContainsFunc(e.clients, func(c Span) bool { return c.Acquires && 2*c.Clip(wait).Duration() > wait.Duration() })
}

// explainSpanWithoutCall explains a span that only got a connection or an address, or failed to.
func (e *Explainer) explainSpanWithoutCall(s *Span) {
	if s.Failed {
		e.addLookups(s.Interval)
		return
	}
	if s.IsClient && (e.addLookups(s.Interval) || !s.Acquires) {
		return
	}
	// The connection was another request's until just before the span ended.
	window := before(s.To.Add(s.Slack+1), s.Slack+reachOf(s.Duration()))
	var released []record.Transfer
	for _, t := range slices.Backward(e.transfersIn(window, isAnswer)) {
		isListed := slices.ContainsFunc(released, func(later record.Transfer) bool { return later.Socket() == t.Socket() && later.End() <= s.To })
		if e.clientOf(t) != nil && len(released) < maxReleases && !isListed {
			released = append(released, t)
		}
	}
	for _, t := range released {
		if (s.Acquires || e.usesNext(s, t)) && e.addPoolWait(e.timeline().Socket(t.Socket()), timeline.Interval{From: s.From, To: t.End() + 1}, s.Acquires) {
			e.found[len(e.found)-1].To = s.To
			return
		}
	}
}

// usesNext reports whether a span may have made the next call on a connection after an answer.
func (e *Explainer) usesNext(s *Span, answer record.Transfer) bool {
	list := e.timeline().Socket(answer.Socket()).Transfers()
	i := list.Search(answer.End() + 1)
	if i == list.Len() || list.Time(i) > s.To.Add(s.Slack) {
		return false
	}
	trace, _, isTraced := transferAt(list, i).Traceparent()
	return !isTraced || trace == s.Trace
}

// maxReleases bounds the connections that a span is tested to have waited for.
const maxReleases = 4
