// Package calls explains a request's waits by its calls: what it sent on a socket, and when the answer came.
//
// A runtime's lane says when a request had a thread. It often cannot say what the request awaited in
// between: a thread parked on a future, a goroutine on a channel, and a coroutine all look alike whether
// they await an answer, a connection, a name or a worker. The process's socket calls tell those apart
// in the same way for every runtime, so this package names none.
//
// The reasoning goes backwards from the moments at which the request is known to have run, which are
// the ends of its spans and its own sends. What happened just before such a moment ended the wait.
package calls

import (
	"iter"
	"net/netip"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Span is a span of the request's process, or a peer's handling of a call that has no span.
type Span struct {
	timeline.Interval
	// Slack is how much later than Interval the span may really lie.
	Slack time.Duration
	Trace [16]byte
	ID    [8]byte
	// IsClient is set for a client span, and Failed for one whose status is an error.
	IsClient, Failed bool
	// Acquires is set for a client span that gets a connection from a pool, and makes no call.
	Acquires bool
	// Actor ran the span. It is zero if that is not known.
	Actor lane.Actor
}

// Request is the span whose waits are explained.
type Request struct {
	Span
	Process *timeline.Process
	// Inbound is the socket on which it came in, or 0.
	Inbound record.Object
	// OnLoop is set if its actor is an event loop, whose thread it shares.
	OnLoop bool
	// IsInFailure is set if a span around it failed.
	IsInFailure bool
	// Collector is where the process sends its spans, if that is known.
	Collector netip.AddrPort
	// Others may be nil.
	Others Others
}

// Others are the other spans of a request's process.
type Others interface {
	// ClientSpans appends the client spans among the request's span and its descendants.
	ClientSpans(list []Span) []Span
	// EndingIn yields the spans, of any trace, that end in an interval, in the order of their ends. They lack their actors.
	EndingIn(during timeline.Interval) iter.Seq[Span]
}

// Explainer works on one request at a time. It keeps its buffers from one to the next, and its zero value is ready.
type Explainer struct {
	Request
	lane lane.Lane
	// clients are the request's client spans, and own its exchanges in the order of their sends.
	clients []Span
	own     []exchange
	// found has the pieces that the current step has inferred, and spare is room for the next lane.
	found, spare lane.Lane
	transfers    []record.Transfer
	// holds are those of the connection that a wait is compared with, and otherHolds is room for another connection's.
	holds, otherHolds []hold
}

// Explain returns a request's lane with the waits that its calls explain. It may reuse the lane's memory.
func (e *Explainer) Explain(l lane.Lane, r Request) lane.Lane {
	e.Request, e.lane, e.clients, e.own = r, l, e.clients[:0], e.own[:0]
	if e.Duration() < minWait || e.Process.Timeline().Lacks(timeline.Sockets, e.Interval) {
		return l
	}
	if e.Others != nil {
		e.clients = e.Others.ClientSpans(e.clients)
	}
	// Client spans are better evidence than the times of workers, and those are better than the request's own two ends.
	if len(e.clients) == 0 {
		e.addJobs()
	}
	e.addJobsOfChildren()
	e.checkFirstTurn()
	e.checkGuessedCalls()
	e.findExchanges()
	e.addExchanges()
	e.addPauses()
	e.addWaitsBeforeCalls()
	if len(e.clients) > 0 {
		e.addJobs()
	}
	e.addTimeout()
	e.addQueuesOfFutures()
	e.addTurnsOfOthers()
	e.markRoundTrips()
	return e.lane
}

// Forget drops the last request.
func (e *Explainer) Forget() { e.Request, e.lane, e.own = Request{}, nil, e.own[:0] }

// Release drops the explainer's references to the timeline.
func (e *Explainer) Release() {
	clear(e.clients[:cap(e.clients)])
	clear(e.own[:cap(e.own)])
	clear(e.found[:cap(e.found)])
	clear(e.spare[:cap(e.spare)])
	clear(e.transfers[:cap(e.transfers)])
	clear(e.holds[:cap(e.holds)])
	clear(e.otherHolds[:cap(e.otherHolds)])
	e.Forget()
}

// isLong reports whether a wait is worth explaining, in a span of the request's duration.
func (e *Explainer) isLong(d time.Duration) bool {
	return d >= max(minWait, rule.Part(minWaitShare, e.Duration()))
}

func (e *Explainer) timeline() *timeline.Timeline { return e.Process.Timeline() }
