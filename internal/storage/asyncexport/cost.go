package asyncexport

import (
	"time"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/host/proc"
)

const (
	// gcFactor adds the garbage collector's background work to the time of the work that made the garbage.
	gcFactor = 1.2
	// maxWaitFactor bounds the wait that is charged, as a multiple of the CPU time.
	maxWaitFactor = 2
)

// cpuCostOf does some work on the calling goroutine, and returns its CPU time with that of its garbage.
func cpuCostOf(work func()) time.Duration {
	return time.Duration(gcFactor * float64(cpubudget.CPUTime(work)))
}

// CostOf adds the time for which the work waited for a CPU. On a busy node the collector has less than
// its CPUs, and a thread that waits keeps one of Go's processors from the goroutines that carry spans.
func CostOf(work func()) time.Duration {
	var waited time.Duration
	cost := cpuCostOf(func() {
		before := runQueueTime()
		work()
		waited = runQueueTime() - before
	})
	return cost + min(max(0, waited), maxWaitFactor*cost)
}

// runQueueTime is how long the calling thread has waited for a CPU, or 0 if the kernel does not say.
func runQueueTime() (waited time.Duration) {
	_, waited = proc.SchedStat("/proc/thread-self")
	return waited
}
