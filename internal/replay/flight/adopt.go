package flight

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/underspan/underspan/internal/host/proc"
)

// adopt enrols the services that are already running, with their descendants. The probes enrol the
// services that start later.
func (r *Recorder) adopt(now time.Duration) {
	all, err := procfs.AllProcs()
	if err != nil {
		r.Warn(err)
	}
	parents, chosen := map[int]int{}, map[int]bool{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			parents[p.PID], chosen[p.PID] = stat.PPID, r.isWanted(p, stat.Comm) && r.Targets.has(uint32(p.PID))
		}
	}
	for pid := range parents {
		root := 0
		// The collector never records itself, and its own children do not join the service of one
		// of its ancestors.
		for up, n := pid, 0; up != 0 && up != os.Getpid() && n < len(parents); up, n = parents[up], n+1 {
			if chosen[up] {
				root = up
			}
		}
		if root == 0 {
			continue
		}
		if service, ok := r.kernel.serviceOf(uint32(pid)); ok && r.services[service] != nil {
			continue
		}
		r.serviceOf(uint32(root), now)
		if err := r.kernel.enrol(uint32(pid), uint32(root)); err != nil && pid == root {
			r.Warn(fmt.Errorf("process %d cannot be recorded: %w", pid, err))
		}
	}
}

// checkPIDs warns of each process that is named by its number, and cannot be recorded.
func (r *Recorder) checkPIDs() {
	for _, pid := range r.PIDs {
		if _, err := procfs.NewProc(int(pid)); err != nil {
			r.Warn(fmt.Errorf("there is no process %d to record", pid))
		} else if !r.Targets.has(pid) {
			r.Warn(fmt.Errorf("process %d is not recorded while it is not among the receiver's 'targets'", pid))
		}
	}
}

func (r *Recorder) isWanted(p procfs.Proc, comm string) bool {
	if slices.Contains(r.PIDs, uint32(p.PID)) {
		return true
	} else if len(r.Executables) == 0 {
		return false
	}
	path, _ := p.Executable()
	return slices.Contains(r.Executables, comm) || slices.Contains(r.Executables, filepath.Base(proc.Undeleted(path)))
}
