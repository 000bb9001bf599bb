package cpubudget

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime does some work, and returns the CPU time that it took on the calling
// goroutine. Time spent waiting for a CPU is not counted.
func CPUTime(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadTime()
	work()
	return threadTime() - before
}

func threadTime() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &ts) // cannot fail for this clock
	return time.Duration(ts.Nano())
}
