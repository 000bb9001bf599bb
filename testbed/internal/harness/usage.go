package harness

import (
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Switches counts the context switches of the program's living threads.
func (p *Process) Switches() (sum float64) {
	threads, _ := procfs.AllThreads(p.Process.Pid) // none, if the program has ended
	for _, thread := range threads {
		status, _ := thread.NewStatus() // zero, if the thread has ended
		sum += float64(status.TotalCtxtSwitches())
	}
	return sum
}

// PIDs lists the program's process, and then its living descendants, each after its parent.
func (p *Process) PIDs() []int {
	children := map[int][]int{}
	all, _ := procfs.AllProcs() // none, without /proc
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], process.PID)
		}
	}
	pids := []int{p.Process.Pid}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids
}

// CPU is the CPU time of the program and its living descendants, with that of their threads that have ended.
// It is zero once the program has ended.
func (p *Process) CPU() (sum time.Duration) {
	for _, pid := range p.PIDs() {
		const schedClock = 2 // CPUCLOCK_SCHED, as clock_getcpuclockid(3) encodes it
		var spent unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|schedClock), &spent) == nil {
			sum += time.Duration(spent.Nano())
		}
	}
	return sum
}
