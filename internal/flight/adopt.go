package flight

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/prometheus/procfs"
)

// adopt takes in the targets that are already running, with their descendants. The kernel
// takes in those that come later.
func (r *Recorder) adopt(now time.Duration) {
	all, err := procfs.AllProcs()
	if err != nil {
		r.Warn(err)
	}
	parents, chosen := map[int]int{}, map[int]bool{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			parents[p.PID], chosen[p.PID] = stat.PPID, slices.Contains(r.PIDs, uint32(p.PID)) || r.isNamed(p, stat.Comm)
		}
	}
	for _, pid := range r.PIDs {
		if !chosen[int(pid)] {
			r.Warn(fmt.Errorf("there is no process %d to record", pid))
		}
	}
	for pid := range parents {
		root := 0
		// The collector never records itself, nor what it starts by way of itself.
		for up, n := pid, 0; up != 0 && up != os.Getpid() && n < len(parents); up, n = parents[up], n+1 {
			if chosen[up] {
				root = up
			}
		}
		if root == 0 {
			continue
		}
		r.serviceOf(uint32(root), now)
		if err := r.kernel.enrol(uint32(pid), uint32(root)); err != nil && !errors.Is(err, ebpf.ErrKeyExist) && pid == root {
			r.Warn(fmt.Errorf("process %d cannot be recorded: %w", pid, err))
		}
	}
}

func (r *Recorder) isNamed(p procfs.Proc, comm string) bool {
	if len(r.Executables) == 0 {
		return false
	}
	path, _ := p.Executable()
	return slices.Contains(r.Executables, comm) || slices.Contains(r.Executables, filepath.Base(strings.TrimSuffix(path, " (deleted)")))
}
