package calls

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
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
	if owner, theirs, found := e.ownerOf(&x); !isOwn && found && theirs.isTight && owner.Trace != e.Trace || x.sent.Sub(p.From) > p.Duration()/2 {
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
