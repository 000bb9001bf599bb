package probe

import (
	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Watches reports whether a process is among the targets now.
func (p *Probes) Watches(pid int) bool {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	threads := p.core.Maps[probesMapThreads]
	if threads.Type() == ebpf.Hash { // keyed by the tasks' kernel addresses, so it must be scanned
		var task uint64
		var t probesThread
		for all := threads.Iterate(); all.Next(&task, &t); {
			if int(t.Run.H.Pid) == pid {
				return true
			}
		}
		return false
	}
	state, err := threads.LookupBytes(int32(process))
	return err == nil && state != nil
}
