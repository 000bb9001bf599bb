package flight

import (
	"errors"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/prometheus/procfs"

	"github.com/underspan/underspan/internal/kernel/probe"
)

// Targets are the only processes that may be recorded. Nil allows every process.
type Targets struct {
	// Probes watch them, and must stay open as long as the recorder.
	Probes *probe.Probes
	// Includes reports whether a process is in a target cgroup or pod, although the probes may
	// not have found it yet. It is nil if there are no such targets.
	Includes func(pid uint32) bool
}

// The values of target_key in bpf/flight/targets.h.
const (
	byAddress uint32 = iota + 1
	byTask
)

// limit makes the programs pass over other processes. It returns the maps to load them with.
func (t *Targets) limit(spec *ebpf.CollectionSpec) (map[string]*ebpf.Map, error) {
	if t == nil {
		return nil, nil
	}
	threads, key := t.Probes.Threads(), byTask
	if threads.Type() == ebpf.Hash {
		key = byAddress
	}
	spec.Maps[programsMapTargetThreads] = &ebpf.MapSpec{
		Type: threads.Type(), KeySize: threads.KeySize(), ValueSize: threads.ValueSize(), MaxEntries: threads.MaxEntries(), Flags: threads.Flags(),
	}
	return map[string]*ebpf.Map{programsMapTargetThreads: threads},
		errors.Join(spec.Variables[programsVarTargetKey].Set(key), spec.Variables[programsVarTargetsComeLate].Set(t.Includes != nil))
}

func (t *Targets) has(pid uint32) bool { return t == nil || t.Probes.Watches(int(pid)) }

// decide has the probes watch a service that has just started, if it is in a target cgroup or pod.
// From then on, the kernel records it only if the probes watch it.
func (r *Recorder) decide(pid uint32) {
	t := r.Targets
	if t == nil || t.Includes == nil {
		return
	}
	if !t.has(pid) && t.Includes(pid) {
		if err := t.Probes.Adopt([]uint32{pid}); err != nil {
			r.Warn(err)
		}
	}
	_ = r.kernel.Maps[programsMapUndecided].Delete(pid) // absent if the service was a target from the start
}

// newTargets holds the processes that have become targets since the recorder last looked. It has a lock
// of its own, because the probes report them while the recorder may be waiting for the probes.
type newTargets struct {
	mu   sync.Mutex
	pids []uint32
	// unnamed is set if the probes named no pids, so that any process may have become a target.
	unnamed bool
}

func (n *newTargets) add(pids []uint32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pids, n.unnamed = append(n.pids, pids...), n.unnamed || len(pids) == 0
}

func (n *newTargets) isEmpty() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pids == nil && !n.unnamed
}

func (n *newTargets) take() (pids []uint32, unnamed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	pids, unnamed, n.pids, n.unnamed = n.pids, n.unnamed, nil, false
	return pids, unnamed
}

// hasNewServices reports whether a process that is wanted may have become a target while it ran.
func (r *Recorder) hasNewServices() bool {
	pids, unnamed := r.newTargets.take()
	return unnamed || slices.ContainsFunc(pids, func(pid uint32) bool {
		p, err := procfs.NewProc(int(pid))
		if err != nil || r.serviceWith(pid) != nil {
			return false
		}
		comm, _ := p.Comm() // it may have ended
		return r.isWanted(p, comm)
	})
}

// dropFormerTargets forgets the services that still run, and are targets no more.
func (r *Recorder) dropFormerTargets() {
	for pid, w := range r.services {
		if w.pending == nil && w.program != nil && !r.Targets.has(pid) && w.program.isRunning(pid) {
			r.drop(pid)
		}
	}
}
