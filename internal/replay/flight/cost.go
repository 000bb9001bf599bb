package flight

import (
	"sync/atomic"
	"time"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

// maxBatch is the most records that a reader takes before it charges their cost.
const maxBatch = 1024

// readerCost sums the CPU time of the goroutines that read the kernel's buffers.
type readerCost struct{ atomic.Int64 }

// repeat calls step until it returns false, and charges its CPU time after each batch. step sets idle
// when it has emptied its buffer, which ends the batch.
func (c *readerCost) repeat(step func() (more, idle bool)) {
	for more := true; more; {
		c.Add(int64(cpubudget.CPUTime(func() {
			for n, idle := 0, false; more && !idle && n < maxBatch; n++ {
				more, idle = step()
			}
		})))
	}
}

// Spent returns the CPU time of the probes and their readers since the last call. Saves are left out:
// Options.Interval bounds those that nobody asked for.
func (r *Recorder) Spent() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing {
		return 0
	}
	return time.Duration(r.readerCost.Swap(0)) + r.kernel.spent()
}

// spent returns the programs' time since the last call.
func (k *kernel) spent() time.Duration {
	var meters []struct{ Runs, Ns uint64 } // struct meter
	if k.Maps[programsMapMeters].Lookup(uint32(0), &meters) != nil {
		return 0 // the next reading has this one's time too
	}
	before := k.cost
	k.cost = 0
	for _, m := range meters {
		k.cost += time.Duration(m.Ns)
	}
	return k.cost - before
}
