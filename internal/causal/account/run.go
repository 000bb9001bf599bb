package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// In a storm of syscalls, most of the user time goes into making them: an
// interpreter takes longer to wrap a stat than the kernel takes to do it. A run
// is a storm if its calls come this close together and the kernel has this share.
const (
	stormGap   = 20 * time.Microsecond
	stormShare = 0.2
	stormCalls = 8
)

// The time in faults is learnt from ticks, and runs that each end in a major fault are
// too short to teach it. Such a fault finds a page, starts a read, and switches twice,
// so up to this much of a run is taken to be its work.
const majorFaultCost = 30 * time.Microsecond

// Call is one syscall's share of a span. A run that lies partly outside the span
// counts in proportion, so Count is not always whole.
type Call struct {
	Syscall record.Syscall
	FD      int32 // for the read and write families, else -1
	Count   float64
	Time    time.Duration // on the CPU and off it
}

// maxCalls bounds the distinct calls of a span. Further ones merge their descriptors.
const maxCalls = 32

func (a *Account) call(nr record.Syscall, fd int32) *Call {
	if a.table.Lookup(nr).Buffer == syscalls.NoBuffer {
		fd = -1
	}
	for i := range a.Calls {
		if c := &a.Calls[i]; c.Syscall == nr && c.FD == fd {
			return c
		}
	}
	if len(a.Calls) >= maxCalls && fd != -1 {
		return a.call(nr, -1)
	}
	a.Calls = append(a.Calls, Call{Syscall: nr, FD: fd})
	return &a.Calls[len(a.Calls)-1]
}

func (a *Account) ran(p *lane.Piece) {
	run := record.Run{Record: p.Slice}
	stolen, reclaiming, cgroup := stalls(p.Thread, p.Interval)
	share, had := float64(p.Duration())/float64(run.Duration()), p.Duration()-stolen
	part := func(d time.Duration) time.Duration {
		return time.Duration(float64(d) * float64(had) / float64(run.Duration()))
	}
	entry := func(c cause.Cause, d time.Duration) Entry {
		return Entry{Interval: p.Interval, Time: d, Cause: c, Doubt: p.Doubt, Thread: p.Thread}
	}
	a.Timed = a.Timed && run.Timed()
	a.faults += share * float64(run.Faults())
	if run.EndsAtTick() {
		a.Ticks++
	}

	system, faulting := part(run.System()), part(run.Faulting())
	faulting = max(faulting, min(had-system, part(time.Duration(run.MajorFaults())*majorFaultCost)))
	user := had - system - faulting
	a.book(cause.RunQueue, entry(cause.CPUSteal, stolen))
	if reclaiming > 0 {
		e := entry(cause.MemoryReclaim, 0)
		e.Kind, e.Object = record.Cgroup, cgroup
		for _, from := range []*time.Duration{&faulting, &system, &user} {
			d := min(*from, reclaiming-e.Time)
			*from, e.Time = *from-d, e.Time+d
		}
		a.book(cause.System, e)
	}
	inFaults := cause.MemoryFault
	if reclaiming > 0 || a.Causes[cause.MemoryReclaim] > 0 && a.diskCause(record.NoSyscall, -1) == cause.MemoryReclaim {
		inFaults = cause.MemoryReclaim
	}
	calls := 0
	for i := range run.Calls() {
		c := run.Call(i)
		total := a.call(c.Syscall, c.FD)
		total.Count += share * float64(c.Count)
		total.Time += part(c.OnCPU)
		if disk := a.diskCause(c.Syscall, c.FD); disk != cause.Unknown {
			d := min(part(c.OnCPU), system)
			a.book(cause.System, entry(disk, d))
			system -= d
		} else {
			calls += c.Count
		}
	}
	if a.collects(p.Interval) {
		a.book(cause.Runtime, entry(cause.RuntimeGC, user+system+faulting))
		return
	}
	inUser := cause.CPUUser
	if calls >= stormCalls && run.Duration() < time.Duration(calls)*stormGap && float64(system) >= stormShare*float64(p.Duration()) {
		inUser = cause.CPUSyscall
	}
	a.book(cause.System, entry(cause.CPUSyscall, system))
	a.book(cause.System, entry(inFaults, faulting))
	a.book(cause.User, entry(inUser, user))
}

// MayBeStorm reports whether the kernel has a storm's share of the CPU, while no calls were counted to tell.
func (a *Account) MayBeStorm() bool {
	system := a.Causes[cause.CPUSyscall]
	return !a.Timed && system > 0 && float64(system) >= stormShare*float64(system+a.Causes[cause.CPUUser])
}

// diskCause returns the cause of a syscall whose work on the CPU is the disk's:
// building the requests of an fsync, or filling the pages that a read waited for.
func (a *Account) diskCause(nr record.Syscall, fd int32) cause.Cause {
	if class := a.table.Class(nr); class == syscalls.Sync || class == syscalls.SyncAll {
		return cause.DiskSync
	}
	for _, c := range a.onDisk {
		if c.syscall == nr && (c.fd == fd || fd == -1) {
			return c.cause
		}
	}
	return cause.Unknown
}
