package asyncexport

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

func TestWaitingForACPUIsChargedAndSleepingIsNot(t *testing.T) {
	const work, rivals = 50 * time.Millisecond, 4
	assert.Less(t, CostOf(func() { time.Sleep(work) }), work/2)

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(rivals + 1))
	var allowed, one unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	var running sync.WaitGroup
	var all, own [rivals]time.Duration
	for n := range rivals {
		running.Go(func() {
			runtime.LockOSThread() // the thread ends with the goroutine, and its affinity too
			assert.NoError(t, unix.SchedSetaffinity(0, &one))
			all[n] = CostOf(func() {
				own[n] = cpuCostOf(func() {
					for spent := time.Duration(0); spent < work; {
						spent += cpubudget.CPUTime(func() {})
					}
				})
			})
		})
	}
	running.Wait()
	assert.Greater(t, all[0]+all[1]+all[2]+all[3], 3*(own[0]+own[1]+own[2]+own[3])/2)
}
