package sampler

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cilium/ebpf/link"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/symbols"
	"github.com/underspan/underspan/internal/kernel/probe"
)

// sizings says in which arguments each allocator takes the size, as enum sizing of
// bpf/profile/profile.c. Go's two functions run once for a whole span of small objects, which costs
// far less than a probe on each object.
var sizings = map[string]uint64{
	"malloc": 0, "calloc": 1, "realloc": 2, "aligned_alloc": 2, "memalign": 2,
	"runtime.(*mcache).allocLarge": 3, "runtime.(*mcache).refill": 4,
}

const (
	maxProbed = 32
	// A process that is first seen as it starts has yet to load its allocator, so the search is
	// repeated, with back-off.
	searches, searchEvery = 8, 20 * time.Millisecond
)

// allocators holds the uprobes on the allocator of each process.
type allocators map[symbols.Image]*probed

type probed struct {
	links    []io.Closer
	searches int
	searched time.Time
}

// ensureProbed attaches uprobes to a process's allocator, unless that has been done.
func (k *kernel) ensureProbed(image symbols.Image) {
	k.mu.Lock()
	p, attached := k.allocators[image], k.attached
	due := attached && (p == nil || len(p.links) == 0 && p.searches < searches && time.Since(p.searched) > searchEvery<<p.searches)
	var ended []io.Closer
	if due && p == nil && time.Since(k.lastFull) < time.Second { // each search for room opens every probed process
		due = false
	} else if due && p == nil {
		ended = k.allocators.forgetEnded(image)
		due = len(k.allocators) < maxProbed
		if due {
			p = &probed{}
			k.allocators[image] = p
		} else {
			k.lastFull = time.Now()
			k.options.Warn(fmt.Errorf("the allocations of only %d processes are sampled", maxProbed))
		}
	}
	k.mu.Unlock()
	if ended != nil {
		go probe.CloseAll(ended) //nolint:errcheck // their process is gone
	}
	if !due {
		return
	}
	links, err := k.probeAllocator(int(image.PID))
	k.mu.Lock()
	p.searches, p.searched = p.searches+1, time.Now()
	if k.allocators[image] == p {
		p.links, links = links, nil
	}
	k.mu.Unlock()
	if err = errors.Join(err, probe.CloseAll(links)); err != nil && (len(p.links) > 0 || p.searches == searches/2) {
		k.options.Warn(fmt.Errorf("the allocations of pid %d are not sampled: %w", image.PID, err))
	}
}

// forgetEnded removes the processes that have exited, or that next has replaced by exec, and
// returns their links.
func (a allocators) forgetEnded(next symbols.Image) (links []io.Closer) {
	for image, p := range a {
		process, err := addrspace.Open(int(image.PID))
		if err == nil {
			process.Close()
		}
		if err != nil || image.PID == next.PID {
			links = append(links, p.links...)
			delete(a, image)
		}
	}
	return links
}

// probeAllocator probes the first of a process's files that has an allocator, which is the one that
// the dynamic linker picks.
func (k *kernel) probeAllocator(pid int) (links []io.Closer, err error) {
	process, err := addrspace.Open(pid)
	if err != nil {
		return nil, err
	}
	defer process.Close()
	files, err := process.Files()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		o, err := file.Object()
		if err != nil || file.IsLinker() || o.SymbolBytes() > uint64(k.options.MemoryBytes) {
			continue
		}
		functions, _ := file.Functions() // a file that cannot be read has none
		sites := map[uint64]uint64{}
		for _, f := range functions {
			if sizing, known := sizings[f.Name]; known && !f.Indirect {
				if offset, err := o.Offset(f.Address); err == nil {
					sites[offset] = sizing
				}
			}
		}
		for offset, sizing := range sites {
			target, err := link.OpenExecutable(file.Handle())
			if err != nil {
				return links, err
			}
			program, cookie, err := k.cookies.For(k.Collection, programsProgOnAllocation, sizing)
			var l link.Link
			if err == nil {
				l, err = target.Uprobe("allocator", program, &link.UprobeOptions{Address: offset, Cookie: cookie, PID: pid})
			}
			if err != nil {
				return links, fmt.Errorf("attaching to %q: %w", file.Path, err)
			}
			links = append(links, l)
		}
		if len(links) > 0 {
			return links, nil
		}
	}
	return nil, errors.New("it has neither malloc nor Go's allocator among its symbols; sample the type memory instead")
}
