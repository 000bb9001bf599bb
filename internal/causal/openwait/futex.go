package openwait

import (
	"encoding/binary"
	"fmt"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

// From linux/futex.h.
const (
	futexWait, futexLockPI, futexWaitBitset, futexLockPI2 = 0, 6, 9, 13

	futexPrivate, futexRealtime = 128, 256
	futexWaiters, futexTIDMask  = 1 << 31, 1<<30 - 1
)

// The flags in the kind of a glibc mutex. The low bits are its type.
const (
	mutexTypes, mutexRobust, mutexShared, mutexElision = 3, 16, 128, 256 | 512

	mutexContended = 2
	maxTID         = 1 << 22
)

var native = binary.NativeEndian

type futex struct {
	pid     record.PID
	address record.Object
}

type ownTID struct {
	pid record.PID
	tid uint32
}

// mutex is the start of glibc's pthread_mutex_t, on 64-bit machines.
type mutex struct{ word, count, owner, users, kind uint32 }

// isHeld reports whether the bytes can be a mutex that one thread holds and another wants. Every
// futex is read as if it were a mutex, so every field is checked.
func (m mutex) isHeld() bool {
	if m.owner == 0 || m.owner > maxTID || m.users == 0 || m.users > maxTID || m.count > maxTID {
		return false
	}
	switch m.kind &^ (mutexTypes | mutexShared | mutexElision) {
	case 0:
		return m.word == mutexContended
	case mutexRobust:
		return m.word == m.owner|futexWaiters
	}
	return false
}

func (e *examiner) futex(w *Wait) Finding {
	key := futex{w.Thread.PID, w.Record.Object()}
	f, known := e.futexes[key]
	if !known {
		f = e.futexOwner(w)
		e.futexes[key] = f
	}
	return f
}

func (e *examiner) futexOwner(w *Wait) Finding {
	t, address := w.Thread, uint64(w.Record.Object())
	f := Finding{Cause: cause.LockFutex, Rank: Unsure, Note: "the holder is unknown: a condition, a semaphore or a language's own lock stores none"}
	if t.IsGo {
		f.Note = "the holder is unknown: Go parks idle threads here, and its mutexes and channels store none"
	}
	if e.Timeline.Syscalls.Name(w.Record.Syscall()) != "futex" {
		return f
	}
	b, ok := e.memory(t.TID, address, 20)
	if !ok {
		f.Note = "the holder is unknown: the futex could not be read"
		return f
	}
	m := mutex{native.Uint32(b), native.Uint32(b[4:]), native.Uint32(b[8:]), native.Uint32(b[12:]), native.Uint32(b[16:])}
	named := e.ownTIDs[ownTID{t.PID, m.word & futexTIDMask}]
	if named == nil && !m.isHeld() && m.word&futexWaiters == 0 {
		return f
	}
	args, ok := e.args(w)
	if !ok || args[0] != address {
		return f
	}
	op, shared := uint32(args[1])&^(futexPrivate|futexRealtime), args[1]&futexPrivate == 0
	waitsForWord := (op == futexWait || op == futexWaitBitset) && uint32(args[2]) == m.word
	switch {
	case op == futexLockPI || op == futexLockPI2:
		return e.heldBy(t, address, m.word&futexTIDMask, shared)
	case waitsForWord && m.isHeld():
		return e.heldBy(t, address, m.owner, shared)
	case waitsForWord && shared && named != nil && named != t && m.word == named.OwnTID:
		// This is pthread_join: the kernel clears an exiting thread's id, and wakes that word as a
		// shared futex.
		f.Note = ""
		f.byThread("for the exit of", named)
	}
	return f
}

func (e *examiner) heldBy(waiter *Thread, address uint64, owner uint32, shared bool) Finding {
	f := Finding{Cause: cause.LockFutex, Rank: Blocked, Resource: fmt.Sprintf("mutex %#x", address)}
	holder := e.ownTIDs[ownTID{waiter.PID, owner}]
	// A shared mutex may be held by another process's thread. Its id can be trusted only if both
	// threads have the same ids in their own PID namespace as in ours.
	if other := e.Threads[record.TID(owner)]; holder == nil && shared && other != nil && other.OwnTID == owner && waiter.OwnTID == uint32(waiter.TID) {
		holder = other
	}
	if holder == nil {
		f.Note = fmt.Sprintf("the holder is unknown: it names thread %d, which has exited or is another process's", owner)
	} else {
		f.byThread("held by", holder)
	}
	return f
}
