package lane

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
)

const (
	// HandOff is how soon a runtime takes up work that has become ready, if it has a free thread.
	// Waking an idle thread takes tens of microseconds, and a millisecond or two in a busy virtual machine.
	HandOff = 2 * time.Millisecond
	// SlowHandOff is the same when every thread is busy. Go preempts a goroutine after 10 ms, and its
	// monitor looks every 10 ms, so one goroutine can keep a thread for 20 ms.
	SlowHandOff = 25 * time.Millisecond

	// futexPairDistance is how far apart, in bytes, two futex words of one lock lie at most.
	// The condition variables of glibc alternate between two adjacent words.
	futexPairDistance = 8
	// maxExplainedShare is how much of a connect may overlap what else the request is known to have
	// done, for the connect still to be the request's. Fitted.
	maxExplainedShare = 0.25
)

var (
	// The first request on the new connection carries the span's trace id.
	connectByTraceparent = rule.New("lane.connect_by_traceparent", 0.03)
	// The request was on a CPU as the connect began and ended, and did nothing else meanwhile.
	connectByTiming = rule.New("lane.connect_by_timing", 0.15)
)
