package harness

import "github.com/prometheus/procfs"

// Switches counts the context switches of the program's living threads.
func (p *Process) Switches() (sum float64) {
	threads, _ := procfs.AllThreads(p.Process.Pid) // none, if the program has ended
	for _, thread := range threads {
		status, _ := thread.NewStatus() // zero, if the thread has ended
		sum += float64(status.TotalCtxtSwitches())
	}
	return sum
}
