package record

import (
	"time"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// Syscall is a syscall's number on the recording machine's architecture.
type Syscall int16

// NoSyscall is the number of a thread that is in a fault, or in user mode.
const NoSyscall Syscall = -1

// Run is a slice of time that a thread spent on a CPU.
type Run struct{ Record }

// Call is one syscall's share of a run.
type Call struct {
	Syscall Syscall
	FD      int32 // for the read and write families, else -1
	Count   int   // a call counts in the run where it begins
	OnCPU   time.Duration
}

// Timed reports whether the syscall probes were on. If not, System is sampled
// and there are no calls.
func (r Run) Timed() bool { return r.flags()&layout.RunTimed != 0 }

// EndsAtTick reports whether a scheduler tick sampled the run.
func (r Run) EndsAtTick() bool { return r.flags()&layout.RunTick != 0 }

// InGC reports whether the tick that sampled the run found the thread in a garbage collector.
func (r Run) InGC() bool { return r.flags()&layout.RunCollecting != 0 }

// Sparse reports whether short slices and socket calls around the run were left out.
func (r Run) Sparse() bool { return r.flags()&layout.RunSparse != 0 }

// Lent is the part of the run in which the thread was preempted, each time for under 100 µs.
func (r Run) Lent() time.Duration {
	if r.flags()&layout.RunLent == 0 || r.Calls() > 0 || len(r.Record) < layout.AtRunLentNs+4 {
		return 0
	}
	return min(time.Duration(le.Uint32(r.Record[layout.AtRunLentNs:])), r.Duration())
}

// OnCPU is the run's duration, less what it lent.
func (r Run) OnCPU() time.Duration { return r.Duration() - r.Lent() }

// System is the time in syscalls.
func (r Run) System() time.Duration {
	return min(time.Duration(le.Uint32(r.Record[layout.AtRunSystemNs:])), r.OnCPU())
}

// Faulting is the sampled time in page faults, outside syscalls.
func (r Run) Faulting() time.Duration {
	return min(time.Duration(le.Uint32(r.Record[layout.AtRunFaultNs:])), r.OnCPU()-r.System())
}

// Faults counts the page faults, minor and major.
func (r Run) Faults() int {
	return int(le.Uint32(r.Record[layout.AtRunMinorFaults:])) + r.MajorFaults()
}

// MajorFaults counts the faults that had to read their page from a disk.
func (r Run) MajorFaults() int { return int(le.Uint32(r.Record[layout.AtRunMajorFaults:])) }

// Polled returns when the run's last epoll call returned, if the run had such a call.
func (r Run) Polled() (Time, bool) {
	offset := le.Uint32(r.Record[layout.AtRunPolled:])
	return min(r.Start()+Time(offset), r.End()), offset != 0
}

// Calls is the number of distinct calls.
func (r Run) Calls() int { return int(r.detail()) }

// Call returns the i-th distinct call.
func (r Run) Call(i int) Call {
	b := r.Record[layout.AtRunCalls+i*layout.SizeofCall:]
	return Call{
		Syscall: Syscall(le.Uint16(b[layout.AtCallNr:])),
		Count:   int(le.Uint16(b[layout.AtCallCount:])),
		FD:      int32(le.Uint32(b[layout.AtCallFD:])),
		OnCPU:   time.Duration(le.Uint32(b[layout.AtCallNs:])),
	}
}
