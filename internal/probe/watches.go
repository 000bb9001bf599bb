package probe

import "golang.org/x/sys/unix"

// Watches reports whether a process is among the targets now.
func (p *Probes) Watches(pid int) bool {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	state, err := p.core.Maps[probesMapThreads].LookupBytes(int32(process))
	return err == nil && state != nil
}
