package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Not all that an awaited actor did is a further link of the chain. These functions find the steps that are not.

// isSameLock reports whether a holder's step is a wait for the lock that it was awaited for.
func isSameLock(wait, holders *Step) bool {
	switch {
	case !holders.IsWait:
		return false
	case wait.Cause == cause.RuntimeGC: // the gc's threads wait for each other
		return holders.Kind == record.Futex
	case holders.Cause != wait.Cause || holders.Kind != wait.Kind:
		return false
	case wait.Cause == cause.LockDatabase: // waiters for one row queue behind each other
		return true
	case wait.Cause == cause.LockPool:
		return false
	case wait.Readier.Thread != nil: // a wait in user space does not say for which lock
		return holders.Wait.Record == nil
	case wait.Kind == record.Futex:
		return lane.SameFutex(wait.Object, holders.Object) && wait.Thread.Process == holders.Thread.Process
	case wait.Cause == cause.LockFutex: // on a signal or an eventfd, which names no lock
		return false
	case wait.Cause == cause.LockKernel && wait.Wait.Syscall() != holders.Wait.Syscall(): // one object has many locks
		return false
	}
	return wait.Cause.State() == cause.Lock && wait.Object == holders.Object
}

// isRuntimesOwn reports whether a step is what a wait for the gc or an event
// loop means anyway: that it worked, or slept. Only what held it up is a further link.
func isRuntimesOwn(wait, step *Step) bool {
	if wait.Cause.State() != cause.Runtime || wait.Cause.Follow() == cause.ToWorker {
		return false
	}
	switch step.Cause.InRuntime() {
	case cause.OwnWork:
		return true
	case cause.OwnWorkOnCPU:
		return !step.IsWait
	case cause.OwnWorkAmongSiblings:
		return step.Culprit.PID == step.Actor.Thread.Process.PID
	case cause.HoldsUp:
	}
	return false
}

// mayBeHeldUp reports whether an event loop may have done more than work in an interval. A long
// interval is judged by a sample of moments, so that a long queue of requests does not make each of them dearer.
func mayBeHeldUp(loop *timeline.Thread, during timeline.Interval) bool {
	const samples, maxUnsampled = 16, 64
	list, stalls := loop.Slices(), loop.Stalls()
	if list.Count(during) <= maxUnsampled || stalls.Count(during) > 0 {
		return true
	}
	held, every := 0, during.Duration()/samples
	for at := during.From.Add(every / 2); at < during.To && every > 0; at = at.Add(every) {
		if i := list.Search(at); i < list.Len() && (list.At(i).Type() != record.TypeRun || record.Run{Record: list.At(i)}.InGC()) {
			held++
		}
	}
	return held >= minHeldUpShare*samples
}

// isTicker reports whether the j-th entry is a timeout that may only have interrupted a longer wait for something
// else: it is one of many or short, or another wait of its kind follows that no timer ended. A signal can cut one sleep in two.
func isTicker(wait *Step, entries []account.Entry, j int) bool {
	e := &entries[j]
	if !e.Timeout {
		return false
	}
	var asleep time.Duration
	parts := 0
	for i := range entries {
		other := &entries[i]
		alike := other.Wait.Record == nil == (e.Wait.Record == nil) && (e.Wait.Record == nil || other.Wait.Syscall() == e.Wait.Syscall())
		switch {
		case !other.IsWait || other.Cause.State() == cause.RunQueue || !alike:
		case other.Timeout:
			if asleep, parts = asleep+other.Time, parts+1; parts > maxSleepParts && e.Time < rule.Part(minTimeoutShare, wait.Time) {
				return true
			}
		case i > j && other.Time > rule.Part(minLaterWaitShare, wait.Time):
			return true
		}
	}
	return asleep < rule.Part(minTimeoutShare, wait.Time)
}

// awaitsNextRequest reports whether a step is a server's wait for its next client, or for a client's next request,
// which holds nobody up. The exception is a server that keeps a lock for its client, as a database does in a transaction.
func (p *Path) awaitsNextRequest(wait, s *Step) bool {
	t := p.Account.Timeline
	if !s.IsWait || s.Cause != cause.NetPeer {
		return false
	}
	if s.Wait.Record != nil && t.Syscalls.Class(s.Wait.Syscall()) == syscalls.Accept {
		return true
	}
	socket := t.Socket(s.Object)
	if socket == nil || !socket.Serves || wait.Cause.State() == cause.Lock && s.Edge == Waker && !isSameProcess(wait.Actor, s.Actor) {
		return false
	}
	// A client whose request awaits its answer owes the server nothing, whatever else it sends on that connection.
	for above := wait; ; above = &p.Steps[above.Parent] {
		if above.Cause == cause.NetPeer && above.Wait.Record == nil && socket.OtherEnd() != nil && above.Object == socket.OtherEnd().Object {
			return true
		}
		if above.Parent < 0 {
			break
		}
	}
	// Only a thread or a task that has read a part of a request, and blocks until the rest comes, is waiting for its client.
	transfers := socket.Transfers()
	next := transfers.Search(s.From + 1)
	brings := func(i int) bool {
		return i >= 0 && i < transfers.Len() && !(record.Transfer{Record: transfers.At(i)}).IsSend() && record.Transfer{Record: transfers.At(i)}.Bytes() > 0
	}
	return !brings(next-1) || !brings(next) || s.Wait.Record != nil && t.Syscalls.Class(s.Wait.Syscall()) == syscalls.Epoll
}

func isSameProcess(a, b lane.Actor) bool {
	return a.Thread != nil && b.Thread != nil && a.Thread.Process == b.Thread.Process
}
