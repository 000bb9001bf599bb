package account

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// waited charges the i-th piece of a lane, a thread's wait: first the time blocked, then the time runnable.
func (a *Account) waited(l lane.Lane, i int) {
	p := &l[i]
	w := record.Wait{Record: p.Slice}
	split := p.Clamp(w.Runnable())
	blocked := Entry{Interval: timeline.Interval{From: p.From, To: split}, Time: split.Sub(p.From), IsWait: true, TimedOut: p.TimedOut, Thread: p.Thread, Wait: w}
	a.explain(&blocked, l, i)
	blocked.Doubt = rule.Either(blocked.Rule.Doubt(), p.Rule.Doubt())
	blocked.Timeout = blocked.Cause == cause.Sleep && a.table.Class(w.Syscall()) != syscalls.Sleep && w.Kind() != record.Nothing
	a.chargeWait(blocked)

	if w.Syscall() != record.NoSyscall && !w.Is(record.Preempted) {
		a.call(w.Syscall(), w.FD()).Time += blocked.Time
	}
	if blocked.Cause.State() == cause.Disk || blocked.Cause == cause.MemoryReclaim {
		if call := (diskCall{w.Syscall(), w.FD(), blocked.Cause}); len(a.onDisk) < maxCalls && !slices.Contains(a.onDisk, call) {
			a.onDisk = append(a.onDisk, call)
		}
	}
	a.queued(p, split, blocked.Cause)
}

// explain fills in the rule, cause, object and culprit of the time for which the i-th piece was blocked.
// It begins with the wait's own record, and then looks at what the thread did around it.
func (a *Account) explain(e *Entry, l lane.Lane, i int) {
	p, w := &l[i], e.Wait
	e.Rule, e.Kind, e.Object = classify(a.Timeline, w), w.Kind(), w.Object()
	e.Culprit, _ = w.Waker()
	if a.table.Class(w.Syscall()) == syscalls.Futex {
		e.Rule, e.Culprit = a.refineFutexWait(l, i, e.Rule, e.Culprit)
	}
	if client := awaitedClient(p.Thread, w); client != 0 {
		e.Rule, e.Kind, e.Object = idleInTransaction, record.Socket, client
	}
	if e.Rule == databaseLock && w.Is(record.EndedByTimer) {
		e.Culprit, e.TimedOut = endOfLockWait(p.Thread, w)
	}
	if e.Rule.Cause() == cause.Sleep && a.pollsChild(l, i) {
		e.Rule, e.Culprit = childPolled, a.polledChild(l, p.Thread)
	} else if child := a.outwaitedChild(l, i, e.Rule); child != nil {
		e.Rule, e.Culprit = childOutwaited, child.Party()
	} else if e.Rule == stopped && w.Runnable() > p.To {
		e.Culprit = record.Party{} // it was resumed only after the piece
	}
	why := e.Rule.Cause()
	if p.AwaitsAny() {
		if by, socket := a.subjectOf(p, l[len(l)-1].To); by != nil {
			e.Rule, e.Culprit = by, record.Party{}
			if socket != 0 {
				e.Kind, e.Object = record.Socket, socket
			}
		}
	} else if why.State() == cause.Disk && e.Kind != record.File || why == cause.PipeBackpressure && e.Kind == record.File {
		e.Kind, e.Object = record.UnknownObject, 0 // the record has the other descriptor of a copy
	}
	e.Cause = causeBy(a.Timeline, e.Rule, e.Object)
}

// queued charges the part of a wait from a moment on, in which the thread was runnable.
// blockedFor is the cause of the part before.
func (a *Account) queued(p *lane.Piece, from record.Time, blockedFor cause.Cause) {
	w := record.Wait{Record: p.Slice}
	e := Entry{
		Interval: timeline.Interval{From: from, To: p.To}, Time: p.To.Sub(from),
		Cause: cause.CPUContention, Rule: p.Rule, Doubt: p.Rule.Doubt(), IsWait: true, Thread: p.Thread, Wait: w,
	}
	if w.Is(record.Preempted) {
		blockedFor = a.diskCause(w.Syscall(), -1)
	}
	rival, named := w.Rival()
	switch isLong := w.End().Sub(w.Runnable()) >= maxWakeUpTime; {
	case w.Is(record.KernelRival) && (blockedFor.State() == cause.Disk || blockedFor.State() == cause.Memory):
		// The kernel worker that had the CPU was carrying out the thread's own I/O.
		e.Cause, e.IsWait = blockedFor, false
	case named:
		e.Culprit = rival
	case !isLong && !w.Is(record.Preempted):
		e.Cause, e.IsWait = blockedFor, false
	case isLong:
		if stolen, _, _ := stalls(p.Thread, e.Interval); 2*stolen > e.Time {
			e.Cause = cause.CPUSteal
		} else {
			e.Rule, e.Doubt = queuedBehindNobody, rule.Either(e.Doubt, queuedBehindNobody.Doubt())
		}
	}
	a.charge(cause.RunQueue, e)
}

// parked charges a wait in user space.
func (a *Account) parked(p *lane.Piece) {
	e := Entry{
		Interval: p.Interval, Time: p.Duration(), Rule: p.Rule, Doubt: p.Rule.Doubt(), IsWait: true,
		Thread: p.Thread, Readier: p.Readier, Behind: p.Behind, TimedOut: p.TimedOut, ForWork: p.ForWork,
	}
	switch p.Park {
	case record.ParkNetwork:
		e.Kind, e.Object, e.Cause = record.Socket, p.Socket, peerCause(a.Timeline, p.Socket)
		if p.Sending {
			e.Cause = cause.NetBackpressure
		}
	case record.ParkSleep:
		e.Cause, e.Timeout = cause.Sleep, p.Timeout
	case record.ParkLock:
		e.Cause = cause.LockFutex
	case record.ParkGC:
		e.Cause = cause.RuntimeGC
	case record.ParkRunnable:
		e.Cause = cause.RuntimeScheduler
	default:
	}
	if named := p.Rule.Cause(); named != cause.Unknown {
		e.Cause = named
	}
	if p.Socket != 0 {
		e.Kind, e.Object = record.Socket, p.Socket
	}
	a.chargeWait(e)
}
