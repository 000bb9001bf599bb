// Package taskpool knows the thread pools of Tokio, .NET and Kotlin's coroutines. Their workers
// take up another task whenever one is suspended, and the probes cannot see which. So a span that
// was suspended on such a pool gets no lane, where its thread's would be wrong.
package taskpool

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/timeline"
)

// The workers' names begin so.
var workers = []string{"tokio-rt-worker", "tokio-runtime-w", ".NET TP Worker", ".NET ThreadPool", "DefaultDispatch"}

// Runtime is any of those pools.
type Runtime struct{ runtimes.Defaults }

// Recognise takes every process, because a pool shows only in the names of its threads.
func (Runtime) Recognise(*timeline.Process, string) (runtimes.Traits, bool) {
	return runtimes.Traits{}, true
}

// Lane finds a span ambiguous if its thread is a pool's worker, and waited for work meanwhile.
func (Runtime) Lane(buffer lane.Lane, r *runtimes.Request) (lane.Lane, runtimes.Outcome) {
	if !runtimes.IsNamed(r.Actor.Thread.Name, workers) {
		return buffer, runtimes.Declined
	}
	var idle time.Duration
	for p := range lane.PiecesOf(r.Actor.Thread, r.Interval) {
		if p.IsIdle() || p.IsOnFutex() || p.MayHaveBlocked() {
			idle += p.Duration()
		}
	}
	if idle > rule.Part(maxIdleShare, r.Duration()) {
		return buffer, runtimes.Ambiguous
	}
	return buffer, runtimes.Declined
}
