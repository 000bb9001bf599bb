package record

import (
	"math/bits"
	"time"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// WaitFlag is a fact about a wait.
type WaitFlag uint16

// The flags of a wait.
const (
	Preempted       WaitFlag = layout.WaitPreempted // runnable throughout
	Throttled       WaitFlag = layout.WaitThrottled // held by a CPU quota, not blocked
	Uninterruptible WaitFlag = layout.WaitUninterruptible
	IOWait          WaitFlag = layout.WaitIO
	Stopped         WaitFlag = layout.WaitStopped  // by a signal, a tracer or the freezer
	EndedByTimer    WaitFlag = layout.WaitTimer    // no event came, and the thread's timer woke it
	SyncFile        WaitFlag = layout.WaitSyncFile // the file is open with O_SYNC or O_DSYNC
	HasWaker        WaitFlag = layout.WaitWaker
	HasRival        WaitFlag = layout.WaitRival
	KernelRival     WaitFlag = layout.WaitKernelRival   // the rival is a kernel thread
	Inherited       WaitFlag = layout.WaitInherited     // the wait began before the thread was watched
	Output          WaitFlag = layout.WaitOutput        // a poll for room to write
	Connecting      WaitFlag = layout.WaitConnecting    // the socket is not connected yet
	KernelLock      WaitFlag = layout.WaitKernelLock    // for a mutex or a semaphore of the kernel's
	Reclaim         WaitFlag = layout.WaitReclaim       // a wait for memory
	InTransaction   WaitFlag = layout.WaitInTransaction // of a database backend, which has written in it
)

// ObjectKind says what a thread waited on.
type ObjectKind uint8

// The kinds of object.
const (
	UnknownObject ObjectKind = layout.ObjectUnknown
	Nothing       ObjectKind = layout.ObjectNothing // a poll of no descriptors
	File          ObjectKind = layout.ObjectFile
	Socket        ObjectKind = layout.ObjectSocket
	Pipe          ObjectKind = layout.ObjectPipe
	OtherObject   ObjectKind = layout.ObjectOther // an eventfd, a terminal, or descriptors of several kinds
	Futex         ObjectKind = layout.ObjectFutex
	Cgroup        ObjectKind = layout.ObjectCgroup
	DatabaseLock  ObjectKind = layout.ObjectDatabaseLock // a row's, a table's, or an advisory lock
)

// Wait is a slice of time that a thread spent off the CPU: first blocked or
// throttled, then runnable.
type Wait struct{ Record }

// Party is another task that had a part in a wait. PID and TID are 0 for a task
// outside the Collector's PID namespace.
type Party struct {
	PID  PID
	TID  TID
	comm [layout.SizeofPartyComm]byte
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
	return w.End() - Time(min(le.Uint64(w.Record[layout.AtWaitQueued:]), uint64(w.Duration())))
}

// Kind is the kind of Object.
func (w Wait) Kind() ObjectKind { return ObjectKind(w.detail()) }

// Object is what the thread waited on, or 0.
func (w Wait) Object() Object { return Object(le.Uint64(w.Record[layout.AtWaitObject:])) }

// Syscall is the call in which the thread left the CPU.
func (w Wait) Syscall() Syscall { return Syscall(le.Uint16(w.Record[layout.AtWaitNr:])) }

// Timeout is that of an epoll wait. It is 0 if there is none, or if it is over 65 seconds.
func (w Wait) Timeout() time.Duration {
	return time.Duration(le.Uint16(w.Record[layout.AtWaitTimeoutMs:])) * time.Millisecond
}

// FD is the descriptor of Object, or -1.
func (w Wait) FD() int32 { return int32(le.Uint32(w.Record[layout.AtWaitFD:])) }

// Waker returns the task that ended the wait, where a task did. For a throttled
// thread it is the other process that spent the quota, and for a sleep between two attempts to lock
// a file it is the thread that holds the lock.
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

func (w Wait) party(i int) Party {
	return partyAt(w.Record[layout.AtWaitParties+i*layout.SizeofParty:])
}

func partyAt(b []byte) Party {
	return Party{
		PID:  PID(le.Uint32(b[layout.AtPartyPID:])),
		TID:  TID(le.Uint32(b[layout.AtPartyTID:])),
		comm: [layout.SizeofPartyComm]byte(b[layout.AtPartyComm:]),
	}
}
