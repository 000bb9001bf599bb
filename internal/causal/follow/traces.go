package follow

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// traceOf returns the trace that an actor was serving for most of an interval, if
// that is another than the span's own: by its joined spans, or else by the
// traceparent of the one request that it had read and not yet answered.
func (p *Path) traceOf(actor lane.Actor, during timeline.Interval) (trace [16]byte) {
	trace, known := p.spans.traceOf(actor, during)
	if !known {
		trace = requestOf(actor, during.From.Add(during.Duration()/2))
	}
	if trace == p.trace {
		return [16]byte{}
	}
	return trace
}

// requestOf returns the trace of the last request that an actor read before a moment, if it was still serving that.
func requestOf(actor lane.Actor, at record.Time) (none [16]byte) {
	thread := actor.Thread
	transfers := thread.Transfers()
	for i := transfers.Search(at) - 1; i >= max(0, transfers.Search(at)-maxTransfers); i-- {
		if transfers.IsCut(i+1) && actor.Task == 0 {
			break // it may have read other requests since
		}
		t := record.Transfer{Record: transfers.At(i)}
		socket := thread.Process.Timeline().Socket(t.Socket())
		if socket == nil || !socket.Serves || !t.IsSend() && !t.IsRequest() {
			continue
		}
		trace, _, ok := t.Traceparent()
		if !ok || t.IsSend() || !actorAt(thread, runtimes.After(t.Record), Socket).Is(actor) {
			break
		}
		calls := socket.Transfers()
		if answer, ok := findTransfer(calls, calls.Search(t.End()), 1, true); ok && answer.End() < at || calls.IsCut(calls.Search(t.End()+1)) {
			break // another thread has answered it, or the answer was too quick to be kept
		}
		// A thread that has polled since may have turned to any other request.
		if actor.Task != 0 || at.Sub(t.End()) < maxRequestAge && !lane.Polls(thread, timeline.Interval{From: t.End(), To: at}) {
			return trace
		}
		break
	}
	return none
}
