package account

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// An idle CPU takes a while to wake, most of all in a virtual machine. With nobody
// in the way and up to this long, that is a cost of the wait that it ends.
const wakeUpCost = 500 * time.Microsecond

// waited books the i-th piece of a lane: first the time blocked, then the time
// runnable.
func (a *Account) waited(l lane.Lane, i int) {
	p := &l[i]
	w := record.Wait{Record: p.Slice}
	why, doubt := a.classify(w)
	waker, _ := w.Waker()
	if a.table.Class(w.Syscall()) == syscalls.Futex {
		if why == cause.Sleep {
			if holder, ok := a.holderOf(l, i); ok {
				why, doubt, waker = cause.LockFutex, 0.05, holder
			}
		}
		// V8 waits for its workers in the midst of a pause.
		if why == cause.LockFutex && (waker.PID == w.PID() && timeline.CollectsForHotSpot(waker.Name()) || !p.Thread.Process.IsGo && a.collects(p.Interval)) {
			why, doubt = cause.RuntimeGC, 0.08
		}
	}
	if why == cause.Sleep && a.pollsChild(l, i) {
		why, doubt, waker = cause.ProcessChild, 0.1, a.polledChild(l, p.Thread)
	} else if why == cause.ProcessStopped && w.Runnable() > p.To {
		waker = record.Party{}
	}
	kind, object := w.Kind(), w.Object()
	if p.AwaitsAny() {
		if s, ok := a.subjectOf(p, l[len(l)-1].To); ok {
			why, doubt, waker = s.cause, s.doubt, record.Party{}
			if s.socket != 0 {
				kind, object = record.Socket, s.socket
			}
		}
	} else if why.State() == cause.Disk && kind != record.File || why == cause.PipeBackpressure && kind == record.File {
		kind, object = record.UnknownObject, 0 // it was the other descriptor of a copy
	}
	split := max(p.From, min(w.Runnable(), p.To))
	blocked := Entry{
		Interval: timeline.Interval{From: p.From, To: split}, Time: split.Sub(p.From),
		Cause: why, Doubt: Either(doubt, p.Doubt), IsWait: true,
		Thread: p.Thread, Wait: w, Kind: kind, Object: object, Culprit: waker,
		Timeout: why == cause.Sleep && a.table.Class(w.Syscall()) != syscalls.Sleep && w.Kind() != record.Nothing,
	}
	a.bookWait(blocked)
	if w.Syscall() != record.NoSyscall && !w.Is(record.Preempted) {
		a.call(w.Syscall(), w.FD()).Time += blocked.Time
	}
	if disk := (diskCall{w.Syscall(), w.FD(), why}); (why.State() == cause.Disk || why == cause.MemoryReclaim) && len(a.onDisk) < maxCalls && !slices.Contains(a.onDisk, disk) {
		a.onDisk = append(a.onDisk, disk)
	}

	queued := Entry{
		Interval: timeline.Interval{From: split, To: p.To}, Time: p.To.Sub(split),
		Cause: cause.CPUContention, Doubt: p.Doubt, IsWait: true, Thread: p.Thread, Wait: w,
	}
	rival, named := w.Rival()
	if w.Is(record.Preempted) {
		why = a.diskCause(w.Syscall(), -1)
	}
	switch {
	case w.Is(record.KernelRival) && (why.State() == cause.Disk || why.State() == cause.Memory):
		// Kernel workers carry the thread's own I/O.
		queued.Cause, queued.IsWait = why, false
	case named:
		queued.Culprit = rival
	case !w.Is(record.Preempted) && w.End().Sub(w.Runnable()) < wakeUpCost:
		queued.Cause, queued.IsWait = why, false
	case w.End().Sub(w.Runnable()) >= wakeUpCost:
		if stolen, _, _ := stalls(p.Thread, queued.Interval); 2*stolen > queued.Time {
			queued.Cause = cause.CPUSteal
		} else {
			queued.Doubt = Either(p.Doubt, 0.45) // a hypervisor need not own up
		}
	}
	a.book(cause.RunQueue, queued)
}

// Either is the chance that one of two independent doubts holds.
func Either(a, b float64) float64 { return a + b - a*b }

// classify says why a thread blocked, and how likely that is to be wrong.
func (a *Account) classify(w record.Wait) (why cause.Cause, doubt float64) {
	call := a.table.Lookup(w.Syscall())
	deep := w.Is(record.Uninterruptible | record.IOWait)
	switch {
	case w.Is(record.Preempted):
		return cause.Unknown, 0
	case w.Is(record.Throttled):
		return cause.CPUThrottled, 0
	case w.Is(record.Stopped):
		return cause.ProcessStopped, 0
	case w.Is(record.KernelLock) && (w.Is(record.HasWaker) || w.Kind() != record.File):
		// A file's lock that no task released was the journal's or the flusher's.
		return cause.LockKernel, 0
	case w.Is(record.Reclaim):
		return cause.MemoryReclaim, 0.05
	case w.Syscall() == record.NoSyscall:
		// Outside a syscall, only a fault blocks.
		return cause.MemoryFault, unless(w.Is(record.IOWait), 0.15)
	}
	switch call.Class {
	case syscalls.Sync, syscalls.SyncAll:
		return cause.DiskSync, 0
	case syscalls.Sleep:
		return cause.Sleep, 0
	case syscalls.FileLock:
		return cause.LockFile, 0
	case syscalls.Futex:
		if w.Is(record.IOWait) {
			return cause.MemoryFault, 0.1
		} else if w.Is(record.EndedByTimer) {
			return cause.Sleep, 0.25 // or a lock that it gave up on
		}
		// With no wake-up on record, the probe was missed, and it may have been a timer.
		return cause.LockFutex, unless(w.Is(record.HasWaker), 0.55)
	case syscalls.Child:
		return cause.ProcessChild, unless(!deep || w.Is(record.HasWaker), 0.3)
	case syscalls.Connect:
		if s := a.Timeline.Socket(w.Object()); s != nil && !s.Local.IsValid() {
			return cause.NetAcceptQueue, 0 // nothing else blocks the connect of a Unix socket
		}
		return cause.NetConnect, 0
	case syscalls.Accept:
		return cause.NetPeer, 0.1
	case syscalls.Memory:
		if w.Is(record.IOWait) {
			return cause.MemoryFault, 0.1
		} else if deep {
			return cause.LockKernel, 0.15
		}
	case syscalls.Path:
		if deep {
			return cause.DiskIO, unless(w.Is(record.IOWait), 0.3)
		}
	case syscalls.Descriptor:
		return a.onDescriptor(w, call)
	case syscalls.Poll, syscalls.Select, syscalls.Epoll:
		return a.inPoll(w, call.Class)
	case syscalls.Completions:
		// io_uring counts any wait as one for I/O, a socket's or a timer's too.
		if w.Is(record.Uninterruptible) && w.Is(record.IOWait) {
			return cause.DiskIO, 0.1
		}
	case syscalls.Other:
		if w.Is(record.IOWait) {
			return cause.DiskIO, 0.1
		} else if w.Is(record.EndedByTimer) && !deep {
			return cause.Sleep, 0.2
		}
		return a.signalled(w)
	case syscalls.Signal:
	}
	return cause.Unknown, 0
}

// signalled classifies a wait that a task ended with a signal, an eventfd or a socket
// pair: a child's exit or output, or a condition, as PostgreSQL's latches are.
func (a *Account) signalled(w record.Wait) (cause.Cause, float64) {
	waker, ok := w.Waker()
	if !ok {
		return cause.Unknown, 0
	}
	if t := a.Timeline.Thread(waker.PID, waker.TID, w.End()); t != nil && t.Process.Parent == w.PID() &&
		(t.EndedAt(w.Runnable()) || w.Kind() == record.Socket) {
		return cause.ProcessChild, 0.1
	}
	return cause.LockFutex, 0.15
}

func unless(sure bool, doubt float64) float64 {
	if sure {
		return 0
	}
	return doubt
}

func (a *Account) onDescriptor(w record.Wait, call syscalls.Info) (cause.Cause, float64) {
	switch {
	case w.Kind() == record.File && w.Is(record.SyncFile) && call.Writes:
		return cause.DiskSync, 0
	case w.Is(record.IOWait):
		return cause.DiskIO, 0
	case call.Splices && w.Kind() == record.File && !w.Is(record.Uninterruptible):
		return cause.PipeBackpressure, 0.1
	case call.Splices && w.Kind() != record.File:
		return cause.Unknown, 0 // it may have been either end
	case w.Kind() == record.File:
		// It may be the journal, a remote file system, or the inode's lock.
		return cause.DiskIO, 0.2
	case w.Kind() == record.Pipe:
		return cause.PipeBackpressure, 0
	case w.Kind() == record.Socket && call.Writes:
		return cause.NetBackpressure, 0.05
	case w.Kind() == record.Socket:
		return a.forPeer(w.Object()), 0.02
	case w.Is(record.EndedByTimer):
		return cause.Sleep, 0.1 // a timerfd
	case w.Kind() == record.OtherObject && call.Writes && !w.Is(record.Uninterruptible):
		return cause.PipeBackpressure, 0.1 // a terminal
	}
	return a.signalled(w)
}

func (a *Account) inPoll(w record.Wait, class syscalls.Class) (cause.Cause, float64) {
	switch w.Kind() {
	case record.Nothing:
		if w.Is(record.HasWaker) {
			break
		}
		return cause.Sleep, 0
	case record.Pipe:
		return cause.PipeBackpressure, 0.1
	case record.Socket:
		if w.Is(record.Connecting) {
			return cause.NetConnect, 0
		} else if w.Is(record.Output) {
			return cause.NetBackpressure, 0.05
		}
		// An event loop's workers wake it through a socket pair.
		if s := a.Timeline.Socket(w.Object()); class != syscalls.Epoll {
			// The timeout may be what it was waiting for.
			idle := w.Is(record.EndedByTimer) && (w.Object() == 0 || s.IsPair() && !s.Converses(w.PID()))
			return a.forPeer(w.Object()), unless(!idle, 0.5) + 0.05
		} else if !s.IsPair() {
			return a.forPeer(w.Object()), 0.05
		}
	default:
		if w.Is(record.EndedByTimer) && class == syscalls.Epoll {
			return cause.Sleep, 0.05
		} else if w.Is(record.EndedByTimer) {
			// Among several descriptors may be one that it gave up on.
			return cause.Sleep, unless(w.FD() >= 0, 0.3) + 0.25
		}
	}
	return a.signalled(w)
}
