package account

import (
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Classify says why a thread blocked, by the record of its wait alone.
func Classify(t *timeline.Timeline, w record.Wait) cause.Cause {
	return causeBy(t, classify(t, w), w.Object())
}

// causeBy returns the cause that a rule names for a wait on an object.
func causeBy(t *timeline.Timeline, by *rule.Rule, object record.Object) cause.Cause {
	if by.Cause() == cause.NetPeer {
		return peerCause(t, object)
	}
	return by.Cause()
}

// classify returns the rule that fits the record of a wait, or nil if none does.
func classify(t *timeline.Timeline, w record.Wait) *rule.Rule {
	switch {
	case w.Is(record.Preempted):
		return nil
	case w.Is(record.Throttled):
		return throttled
	case w.Is(record.Stopped):
		return stopped
	case w.Is(record.KernelLock) && (w.Is(record.HasWaker) || w.Kind() != record.File):
		// A file's lock that no task released was held by the journal or the flusher, for I/O.
		return kernelLock
	case w.Kind() == record.DatabaseLock:
		return databaseLock
	case w.Is(record.Reclaim):
		return reclaim
	case w.Syscall() == record.NoSyscall && w.Is(record.IOWait):
		return faultOnIO
	case w.Syscall() == record.NoSyscall:
		return fault
	}
	return inSyscall(t, w)
}

func inSyscall(t *timeline.Timeline, w record.Wait) *rule.Rule {
	call := t.Syscalls.Lookup(w.Syscall())
	onIO, uninterruptible := w.Is(record.IOWait), w.Is(record.Uninterruptible|record.IOWait)
	if isPolledFileLock(w, call.Class) {
		return polledFileLock
	}
	switch call.Class {
	case syscalls.Sync, syscalls.SyncAll:
		return syncCall
	case syscalls.Sleep:
		return sleepCall
	case syscalls.FileLock:
		return fileLockCall
	case syscalls.Futex:
		return onFutex(w)
	case syscalls.Child:
		if uninterruptible && !w.Is(record.HasWaker) {
			return childCallUnwoken
		}
		return childCall
	case syscalls.Connect:
		if s := t.Socket(w.Object()); s != nil && !s.Local.IsValid() {
			return unixConnect
		}
		return connecting
	case syscalls.Accept:
		return acceptCall
	case syscalls.Memory:
		if onIO {
			return faultInCall
		} else if uninterruptible {
			return addressSpaceLock
		}
	case syscalls.Path:
		if onIO {
			return diskIO
		} else if uninterruptible {
			return pathBlocked
		}
	case syscalls.Descriptor:
		return onDescriptor(t, w, call)
	case syscalls.Poll, syscalls.Select, syscalls.Epoll:
		return inPoll(t, w, call.Class)
	case syscalls.Completions:
		// io_uring marks any wait as one for I/O, even for a socket or a timer.
		if onIO && w.Is(record.Uninterruptible) {
			return otherIO
		}
	case syscalls.Other:
		if onIO {
			return otherIO
		} else if w.Is(record.EndedByTimer) && !uninterruptible {
			return otherTimedOut
		}
		return byWaker(t, w)
	case syscalls.Signal:
	}
	return nil
}

// isPolledFileLock reports whether a wait is a sleep, or a poll of no descriptor, that has a file as its object.
// The probes give it one if it directly follows a failed attempt to lock that file.
func isPolledFileLock(w record.Wait, class syscalls.Class) bool {
	sleeps := class == syscalls.Sleep || class == syscalls.Poll || class == syscalls.Select
	return sleeps && w.Kind() == record.File && w.Object() != 0 && w.FD() < 0
}

func onFutex(w record.Wait) *rule.Rule {
	switch {
	case w.Is(record.IOWait):
		return faultInCall
	case w.Is(record.EndedByTimer):
		return futexTimedOut
	case w.Is(record.HasWaker):
		return futexWoken
	}
	return futexUnwoken
}

// byWaker classifies a wait of which only the task that ended it says anything.
func byWaker(t *timeline.Timeline, w record.Wait) *rule.Rule {
	party, ok := w.Waker()
	if !ok {
		return nil
	}
	waker := t.Thread(party.PID, party.TID, w.End())
	if waker != nil && waker.Process.Parent == w.PID() && (waker.EndedAt(w.Runnable()) || w.Kind() == record.Socket) {
		return childSignalled
	}
	return taskSignalled
}

func onDescriptor(t *timeline.Timeline, w record.Wait, call syscalls.Info) *rule.Rule {
	switch {
	case w.Kind() == record.File && w.Is(record.SyncFile) && call.Writes:
		return syncWrite
	case w.Is(record.IOWait):
		return diskIO
	case call.Splices && w.Kind() == record.File && !w.Is(record.Uninterruptible):
		return spliceBlocked
	case call.Splices && w.Kind() != record.File:
		return nil // either of its two descriptors may have blocked
	case w.Kind() == record.File:
		return fileBlocked
	case w.Kind() == record.Pipe:
		return pipeBlocked
	case w.Kind() == record.Socket && call.Writes:
		return socketFull
	case w.Kind() == record.Socket:
		return socketRead
	case w.Is(record.EndedByTimer):
		return timerRead
	case w.Kind() == record.OtherObject && call.Writes && !w.Is(record.Uninterruptible):
		return terminalBlocked
	}
	return byWaker(t, w)
}

func inPoll(t *timeline.Timeline, w record.Wait, class syscalls.Class) *rule.Rule {
	timedOut, isEpoll := w.Is(record.EndedByTimer), class == syscalls.Epoll
	switch w.Kind() {
	case record.Nothing:
		if !w.Is(record.HasWaker) {
			return pollOfNothing
		}
	case record.Pipe:
		return pollOfPipe
	case record.Socket:
		switch s := t.Socket(w.Object()); {
		case w.Is(record.Connecting):
			return connecting
		case w.Is(record.Output):
			return socketFull
		case !isEpoll && timedOut && (w.Object() == 0 || s.IsPair() && !s.IsInUse(w.PID())):
			return pollOfIdleSocket
		case !isEpoll || !s.IsPair(): // in epoll, a socket pair is how other threads signal this one
			return pollOfSocket
		}
	default:
		switch {
		case timedOut && isEpoll:
			return epollTimedOut
		case timedOut && w.FD() >= 0:
			return pollTimedOut
		case timedOut:
			return pollOfManyTimedOut
		}
	}
	return byWaker(t, w)
}
