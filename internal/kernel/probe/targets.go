package probe

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// Limits of the maps in bpf/targets.bpf.c.
const (
	MaxPIDs           = 65536
	MaxExecutables    = 256
	MaxExecutableName = 63
)

// Targets are the processes to watch, each with its descendants. The collector's
// own threads are never among them. The zero value watches nothing.
type Targets struct {
	// Node takes every process that the collector's PID namespace can see.
	Node bool
	PIDs []uint32
	// Executables are file names with no directory.
	Executables []string
	// Cgroups are directories of the cgroup file system. Their descendants count too.
	Cgroups []string
}

func (p *Probes) watchTargets() error {
	var err error
	if p.adopter, err = p.taskIterator(probesProgAdopt); err != nil {
		return err
	}
	for _, name := range p.options.Targets.Executables {
		var key [MaxExecutableName + 1]byte
		copy(key[:], name)
		if err := p.core.Maps[probesMapTargetExecutables].Put(key, uint8(1)); err != nil {
			return fmt.Errorf("adding the executable %q: %w", name, err)
		}
	}
	if err := p.adopt(p.options.Targets.PIDs); err != nil {
		return err
	}
	if len(p.options.Targets.Cgroups) > 0 {
		p.cgroups = watchCgroups(p.options.Targets.Cgroups, p.adopt, p.options.Warn)
	}
	return nil
}

// adopt starts watching the targets that are running, including these processes. The pids are
// removed from the map afterwards, so that a later process with the same pid is not watched. The
// collector's own pid stays: it stands for the children that the collector has yet to start.
func (p *Probes) adopt(pids []uint32) error {
	p.adoption.Lock()
	defer p.adoption.Unlock()
	return p.adoptLocked(pids)
}

// Adopt makes targets of more processes. It walks over the tasks only if some may not be targets yet.
func (p *Probes) Adopt(pids []uint32) error {
	// Without task storage, asking about one process costs more than the walk.
	asks := p.core.Maps[probesMapThreads].Type() != ebpf.Hash
	pids = slices.DeleteFunc(slices.Clone(pids), func(pid uint32) bool { return int(pid) == os.Getpid() || asks && p.Watches(int(pid)) })
	if len(pids) == 0 {
		return nil
	}
	return p.adopt(pids)
}

// OnAdopt sets a function that is called after running processes have become targets, or removes it
// if adopted is nil. The function gets their pids, or nil if they may be any process. It must not
// block.
func (p *Probes) OnAdopt(adopted func(pids []uint32)) {
	p.adoption.Lock()
	defer p.adoption.Unlock()
	p.adopted = adopted
}

// InCgroups reports whether a process is in one of the target cgroups now, even if it is not yet
// watched.
func (p *Probes) InCgroups(pid uint32) bool { return membersOf(p.options.Targets.Cgroups)[pid] }

// Unwatch stops watching some processes, but not their children.
func (p *Probes) Unwatch(pids []uint32) error {
	pids = slices.DeleteFunc(slices.Clone(pids), func(pid uint32) bool { return int(pid) == os.Getpid() })
	unwatcher, err := p.taskIterator(probesProgUnwatch)
	if err != nil {
		return err
	}
	p.adoption.Lock()
	defer p.adoption.Unlock()
	return errors.Join(p.walkWith(unwatcher, pids), unwatcher.Close())
}

func (p *Probes) adoptLocked(pids []uint32) error {
	defer p.claimSockets()
	if p.adopted != nil {
		defer p.adopted(pids)
	}
	return p.walkWith(p.adopter, pids)
}

func (p *Probes) walkWith(tasks *link.Iter, pids []uint32) error {
	targets := p.core.Maps[probesMapTargetPids]
	var errs []error
	for _, pid := range pids {
		if err := targets.Put(pid, uint8(1)); err != nil {
			errs = append(errs, fmt.Errorf("adding pid %d: %w", pid, err))
			break
		}
	}
	// The second pass catches the children that were forked during the first, by parents that the
	// first had not yet reached.
	errs = append(errs, walk(tasks, io.Discard), walk(tasks, io.Discard))
	for _, pid := range pids {
		if int(pid) != os.Getpid() {
			_ = targets.Delete(pid) // absent if it was listed twice
		}
	}
	return errors.Join(errs...)
}

// taskIterator attaches one of the scheduler group's iterators. The caller closes it.
func (p *Probes) taskIterator(program string) (*link.Iter, error) {
	tasks, err := link.AttachIter(link.IterOptions{Program: p.core.Programs[program]})
	if err != nil {
		return nil, fmt.Errorf("attaching the task iterator: %w", err)
	}
	return tasks, nil
}

// walk runs an iterator once, and copies its output.
func walk(tasks *link.Iter, to io.Writer) error {
	pass, err := tasks.Open()
	if err != nil {
		return fmt.Errorf("opening the task iterator: %w", err)
	}
	_, err = io.Copy(to, pass)
	return errors.Join(err, pass.Close())
}
