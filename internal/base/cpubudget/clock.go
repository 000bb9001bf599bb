package cpubudget

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Work that is over within tooShortToWait has had its CPU all along, which spares a syscall.
const tooShortToWait = 200 * time.Microsecond

// CPUTime does some work, and returns the CPU time that it took on the calling
// goroutine. Time spent waiting for a CPU is not counted.
func CPUTime(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, began := threadTime(), time.Now()
	work()
	if passed := time.Since(began); passed < tooShortToWait {
		return passed
	}
	return threadTime() - before
}

func threadTime() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &ts) // cannot fail for this clock
	return time.Duration(ts.Nano())
}
