package openwait

import (
	"fmt"
	"slices"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

// lockRequest holds the only fields that tie a line of /proc/locks to a wait. For an OFD lock, pid
// is 0.
type lockRequest struct {
	pid   record.PID
	inode uint64
	flock bool
}

// conflicts maps a request to the distinct locks that block it. At most two are kept, since two
// already make the holder ambiguous.
type conflicts map[lockRequest][]proc.Lock

func (e *examiner) listConflicts() conflicts {
	list, _ := query(e.reader, e.system.Conflicts)
	all := conflicts{}
	for _, c := range list {
		key := lockRequest{c.Wanted.PID, c.Wanted.Inode, c.Wanted.Kind == "FLOCK"}
		if len(all[key]) < 2 && !slices.Contains(all[key], c.Held) {
			all[key] = append(all[key], c.Held)
		}
	}
	return all
}

func (e *examiner) fileLock(w *Wait) Finding {
	const role, setOFDLockAndWait = "held by", 38
	t, fd := w.Thread, w.Record.FD()
	if fd < 0 && w.Record.Kind() == record.File {
		return e.polledFileLock(w, role)
	}
	f := Finding{Cause: cause.LockFile, Rank: Blocked, Resource: e.target(t.TID, fd)}
	file, ok := e.file(t.TID, fd)
	if !ok {
		f.Resource, f.Note = e.Timeline.Name(w.Record.Object()), "the holder is unknown: the descriptor could not be read"
		return f
	}
	key := lockRequest{t.PID, file.Inode, e.Timeline.Syscalls.Name(w.Record.Syscall()) == "flock"}
	if args, ok := e.args(w); ok && !key.flock && uint32(args[1]) == setOFDLockAndWait {
		key.pid = 0
	}
	locks := e.conflicts()[key]
	if len(locks) != 1 {
		f.Note = "the holder is unknown: /proc/locks does not single one out"
		return f
	}
	lock := locks[0]
	if lock.Kind == "POSIX" && lock.PID != 0 {
		e.byProcess(&f, role, lock.PID)
		return f
	}
	// flock and OFD locks belong to an open file, which children inherit, so the process that took
	// the lock may not be the holder.
	holds := func(d descriptor) bool {
		file, _ := e.file(d.tid, d.fd)
		return slices.Contains(file.Locks, lock)
	}
	if slices.ContainsFunc(e.descriptors().byTarget[f.Resource], func(d descriptor) bool { return d.pid == lock.PID && holds(d) }) {
		e.byProcess(&f, role, lock.PID)
	} else if pids := e.holders(f.Resource, holds); len(pids) > 0 {
		e.byOneOf(&f, role, pids)
		f.sole = f.sole && pids[0] != t.PID // the waiter's own process did not take the lock, so another may share it
	} else if lock.PID == 0 {
		f.Note = "the holder is unknown: the lock names no process, and no watched one has it"
	} else if taker, alive := e.status(record.TID(lock.PID)); alive && !taker.Exited() {
		e.byProcess(&f, "taken by", lock.PID)
		f.sole = false
	} else {
		f.Note = fmt.Sprintf("the holder is unknown: pid %d took the lock and has exited, and no watched process has it", lock.PID)
	}
	return f
}

// polledFileLock examines a sleep between two attempts to lock a file. /proc/locks lists no such waiter, so the holder
// is the one that the probes saw at the last attempt. The waiter may give up, so it is never part of a deadlock.
func (e *examiner) polledFileLock(w *Wait, role string) Finding {
	f := Finding{Cause: cause.LockFile, Rank: Blocked, Resource: e.Timeline.Name(w.Record.Object())}
	holder, isKnown := w.Record.Waker()
	if !isKnown {
		f.Note = "the holder is unknown: the lock is polled for, and the last attempt did not show who has it"
	} else if t := e.Threads[holder.TID]; t != nil {
		f.byThread(role, t)
	} else {
		e.byProcess(&f, role, holder.PID)
	}
	f.sole = false
	return f
}
