package record

import (
	"math/bits"
	"time"
)

const (
	waitSize  = 56
	partySize = 24
)

// WaitFlag is a fact about a wait.
type WaitFlag uint16

// The flags of a wait.
const (
	Preempted WaitFlag = 1 << iota // runnable throughout
	Throttled                      // held by a CPU quota, not blocked
	Uninterruptible
	IOWait
	Stopped      // by a signal, a tracer or the freezer
	EndedByTimer // nothing came: its timer woke it
	SyncFile     // the file is open with O_SYNC or O_DSYNC
	HasWaker
	HasRival
	KernelRival // the rival is a kernel thread
	Inherited   // it began before the thread was watched
	Output      // a poll for room to write
	Connecting  // the socket is not connected yet
	KernelLock  // for a mutex or a semaphore of the kernel's
	Reclaim     // for want of memory
)

// ObjectKind says what a thread waited on.
type ObjectKind uint8

// The kinds of object.
const (
	UnknownObject ObjectKind = iota
	Nothing                  // a poll of no descriptors
	File
	Socket
	Pipe
	OtherObject // an eventfd, a terminal, or descriptors of several kinds
	Futex
	Cgroup
)

// Wait is a slice of time that a thread spent off the CPU: first blocked or
// throttled, then runnable.
type Wait struct{ Record }

// Party is another task that had a part in a wait. PID and TID are 0 for one
// outside the collector's PID namespace.
type Party struct {
	PID  PID
	TID  TID
	comm [16]byte
}

// NewParty returns a party that no record names.
func NewParty(pid PID, tid TID, name string) Party {
	p := Party{PID: pid, TID: tid}
	copy(p.comm[:], name)
	return p
}

// Name is the task's comm.
func (p Party) Name() string { return text(p.comm[:]) }

// Is reports whether the wait has any of the flags.
func (w Wait) Is(flags WaitFlag) bool { return WaitFlag(w.flags())&flags != 0 }

// Runnable is when the thread joined a run queue.
func (w Wait) Runnable() Time {
	return w.End() - Time(min(le.Uint64(w.Record[32:]), uint64(w.Duration())))
}

// Kind is the kind of Object.
func (w Wait) Kind() ObjectKind { return ObjectKind(w.detail()) }

// Object is what the thread waited on, or 0.
func (w Wait) Object() Object { return Object(le.Uint64(w.Record[40:])) }

// Syscall is the one in which the thread left the CPU.
func (w Wait) Syscall() Syscall { return Syscall(le.Uint16(w.Record[48:])) }

// Timeout is an epoll wait's, or 0 if it has none of 65 seconds or less.
func (w Wait) Timeout() time.Duration {
	return time.Duration(le.Uint16(w.Record[50:])) * time.Millisecond
}

// FD is the descriptor of Object, or -1.
func (w Wait) FD() int32 { return int32(le.Uint32(w.Record[52:])) }

// Waker returns the task that ended the wait, where a task did. For a throttled
// thread it is the other process that spent the quota.
func (w Wait) Waker() (Party, bool) {
	if !w.Is(HasWaker) {
		return Party{}, false
	}
	return w.party(0), true
}

// Rival returns the task that had the CPU while the thread was runnable.
func (w Wait) Rival() (Party, bool) {
	if !w.Is(HasRival) {
		return Party{}, false
	}
	return w.party(w.parties() - 1), true
}

func (w Wait) parties() int { return bits.OnesCount16(w.flags() & uint16(HasWaker|HasRival)) }

func (w Wait) party(i int) Party { return partyAt(w.Record[waitSize+i*partySize:]) }

func partyAt(b []byte) Party {
	return Party{PID: PID(le.Uint32(b)), TID: TID(le.Uint32(b[4:])), comm: [16]byte(b[8:])}
}
