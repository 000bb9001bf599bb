package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// Call is one syscall's share of a span. A run that lies partly outside the span
// counts in proportion, so Count is not always whole.
type Call struct {
	Syscall record.Syscall
	FD      int32 // for the read and write families, else -1
	Count   float64
	Time    time.Duration // on the CPU and off it
}

// maxCalls bounds the distinct calls of a span. Beyond it, calls that differ only in their descriptor are merged.
const maxCalls = 32

// call returns the total of a syscall on a descriptor, which it adds if need be.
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

// ran charges a run. It divides the time among the hypervisor, brief preemptions, reclaim, faults, syscalls and user code.
func (a *Account) ran(p *lane.Piece) {
	run := record.Run{Record: p.Slice}
	stolen, reclaiming, cgroup := a.stallsOf(p)
	share, unstolen := float64(p.Duration())/float64(run.Duration()), p.Duration()-stolen
	part := func(d time.Duration) time.Duration {
		return time.Duration(float64(d) * float64(unstolen) / float64(run.Duration()))
	}
	entry := func(c cause.Cause, d time.Duration) Entry {
		return Entry{Interval: p.Interval, Time: d, Cause: c, Rule: p.Rule, Doubt: p.Rule.Doubt(), Thread: p.Thread}
	}
	a.Timed = a.Timed && run.Timed()
	a.faults += share * float64(run.Faults())
	if run.EndsAtTick() {
		a.Ticks++
	}

	system, faulting := part(run.System()), part(run.Faulting())
	faulting = max(faulting, min(unstolen-system, part(time.Duration(run.MajorFaults())*majorFaultCost)))
	lent := min(part(run.Lent()), unstolen-system-faulting)
	user := unstolen - system - faulting - lent
	a.charge(cause.RunQueue, entry(cause.CPUContention, lent))
	a.charge(cause.RunQueue, entry(cause.CPUSteal, stolen))
	if reclaiming > 0 {
		e := entry(cause.MemoryReclaim, 0)
		e.Kind, e.Object = record.Cgroup, cgroup
		for _, from := range []*time.Duration{&faulting, &system, &user} {
			d := min(*from, reclaiming-e.Time)
			*from, e.Time = *from-d, e.Time+d
		}
		a.charge(cause.System, e)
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
			a.charge(cause.System, entry(disk, d))
			system -= d
		} else {
			calls += c.Count
		}
	}
	if a.isInGC(p.Interval) {
		a.charge(cause.Runtime, entry(cause.RuntimeGC, user+system+faulting))
		return
	}
	inUser := cause.CPUUser
	if calls >= minStormCalls && run.Duration() < time.Duration(calls)*maxStormGap && float64(system) >= minStormShare*float64(p.Duration()) {
		inUser = cause.CPUSyscall
	}
	a.charge(cause.System, entry(cause.CPUSyscall, system))
	a.charge(cause.System, entry(inFaults, faulting))
	a.charge(cause.User, entry(inUser, user))
}

// diskCause returns the cause to which a syscall's CPU time belongs, if that time serves the disk:
// building the requests of an fsync, or filling the pages that a read waited for. Otherwise it returns Unknown.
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
