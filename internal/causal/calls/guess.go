package calls

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// checkGuessedCalls goes through the answers that a request on a loop is taken to have awaited, by the loop's turns alone. It
// drops those that were other requests', and those that the request did not wait for.
func (e *Explainer) checkGuessedCalls() {
	if !e.OnLoop || e.Others == nil {
		return
	}
	for i := range e.lane {
		p := &e.lane[i]
		if p.Slice == nil && p.Park == record.ParkNetwork && !p.Sending && e.isLong(p.Duration()) && !e.mayHaveAwaited(p) {
			*p = lane.Piece{Interval: p.Interval, Park: record.ParkChannel}
		}
	}
}

// mayHaveAwaited reports whether such a guess stands. It adds the exchange to the request's own where there is more to say of it.
func (e *Explainer) mayHaveAwaited(p *lane.Piece) bool {
	if p.Socket == 0 {
		return len(e.clients) == 0 || e.isInClientSpan(p.Interval)
	}
	socket := e.timeline().Socket(p.Socket)
	if first, ok := exchangeAt(socket, 0); ok && first.isFirst() && first.sent.Sub(p.From) > p.Duration()/2 && first.sent <= p.To.Add(lane.HandOff) {
		e.addOwn(first, byEnd) // most of the wait came before the call, and may have been for its address
		return true
	}
	x, ok := exchangeBefore(socket, p.To)
	if !ok {
		return true
	}
	trace, _, isTraced := x.traceparent()
	isOwn := isTraced && trace == e.Trace
	if !isOwn && e.isCallOfAnotherSpan(&x) || x.sent.Sub(p.From) > p.Duration()/2 {
		return false
	}
	if x.ready() <= e.To.Add(e.Slack+lane.HandOff) {
		return true
	}
	// A request that ends well does not need an answer that is read later, or one whose client span is still open.
	if !e.failsAt(e.To) && (x.answer.Record != nil || isOwn && !slices.ContainsFunc(e.clients, func(c Span) bool { return x.carries(&c) })) {
		return false
	}
	if x.sent >= e.From {
		e.addOwn(x, unansweredByTiming)
	}
	return true
}

// checkFirstTurn takes from a request the turn that its loop was in as the span began, if that was another request's long turn.
// The span then began on another thread, and handed its work to this loop.
func (e *Explainer) checkFirstTurn() {
	start := timeline.Interval{From: e.From, To: e.From.Add(lane.SlowHandOff)}
	if !e.OnLoop || e.Others == nil || start.To > e.To || e.Inbound == 0 && !e.IsClient {
		return
	}
	list := e.Actor.Thread.Transfers()
	next := list.Search(e.From)
	if next == 0 || next == list.Len() || list.Time(next) < start.To || transferAt(list, next-1).Socket() == e.Inbound ||
		!isBusy(e.Actor.Thread, start) || e.longestTurn(e.Actor.Thread, start) == [16]byte{} {
		return
	}
	for p := range e.piecesIn(timeline.Interval{From: e.From, To: list.Time(next)}) {
		if p.Thread == e.Actor.Thread {
			*p = lane.Piece{Interval: p.Interval, Park: record.ParkChannel}
		}
	}
}
