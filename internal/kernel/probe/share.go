package probe

import (
	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Shared returns the maps that another BPF object must use in place of its own, to see the same
// targets. The caller must not close them.
func (p *Probes) Shared() map[string]*ebpf.Map {
	shared := map[string]*ebpf.Map{}
	for name, m := range p.core.Maps {
		if p.spec.Maps[name].Flags&unix.BPF_F_RDONLY_PROG == 0 {
			shared[name] = m
		}
	}
	return shared
}

// Threads returns the map that has an entry for each thread of a target. The caller must not close
// it.
func (p *Probes) Threads() *ebpf.Map { return p.core.Maps[probesMapThreads] }
