// Package lane describes which parts of a timeline are one request's own.
//
// A request with a thread to itself owns all of that thread's runs and waits. Where a runtime
// shares threads among requests, its package under runtimes/ builds the lane: from the stretches
// in which the request had a thread, and from the waits in user space between them. Time that
// cannot be shown to be the request's is left out of the lane, and ends up unattributed.
package lane

import (
	"iter"
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Task identifies, within a process, a unit of work that a runtime moves between threads, such as a goroutine.
type Task uint64

// Actor is what ran a request: a thread, or a task that was first seen on that thread.
type Actor struct {
	Thread *timeline.Thread
	// Task is 0 if the actor is the thread itself.
	Task Task
}

// Is reports whether two actors are the same, even if a task has moved to another thread.
func (a Actor) Is(b Actor) bool {
	if a.Task != 0 {
		return a.Task == b.Task && a.Thread.Process == b.Thread.Process
	}
	return a == b
}

// Piece is a stretch of a lane: part of a thread's run or wait, or a wait in user space.
type Piece struct {
	timeline.Interval
	Thread *timeline.Thread
	// Slice is the run, wait or sum that the piece is cut from. It is nil for a wait in user space.
	Slice record.Record
	// Park is why the request waited in user space, where Slice is nil.
	Park record.Park
	// Sending is set if the request waited for room in Socket, and not for bytes from it.
	Sending bool
	// Timeout is set for a sleep that another event could have ended, as in a select.
	Timeout bool
	// TimedOut is set for a wait for something else, which its own timeout ended.
	TimedOut bool
	// OnMutex is set for a wait in user space that is known to be for a lock, and not on a channel.
	OnMutex bool
	// ForWork is set for a wait in user space by which a helper, such as a connection's writer, awaits its next job.
	ForWork bool
	Socket  record.Object
	// Trips is set to a socket if the piece lies among the request's many quick calls to that socket's peer.
	Trips record.Object
	// Readier is the task that ended the wait, or that held what was awaited, where that is known.
	Readier Actor
	// Behind is the trace that had the thread or the connection for which the request waited, where that is known.
	Behind [16]byte
	// Rule is the inference that put the piece into the lane. If it names a cause, that is the cause of a wait in user space.
	Rule *rule.Rule
}

// IsRun reports whether the piece is time on a CPU.
func (p *Piece) IsRun() bool { return p.Slice != nil && p.Slice.Type() == record.TypeRun }

// IsSum reports whether the piece is cut from a sum of short runs and waits.
func (p *Piece) IsSum() bool { return p.Slice != nil && p.Slice.Type() == record.TypeSum }

// MayHaveBlocked reports whether the piece is cut from a sum that has a wait for anything but a CPU.
func (p *Piece) MayHaveBlocked() bool { return p.IsSum() && record.Sum{Record: p.Slice}.Blocks() }

// IsBlocked reports whether the piece is a thread's wait for anything but a CPU.
func (p *Piece) IsBlocked() bool {
	return p.Slice != nil && p.Slice.Type() == record.TypeWait && !record.Wait{Record: p.Slice}.Is(record.Preempted|record.Throttled)
}

// IsOnFutex reports whether the piece is a thread's wait on a futex.
func (p *Piece) IsOnFutex() bool { return p.IsBlocked() && p.class() == syscalls.Futex }

// IsAccepting reports whether the piece is a thread's wait for a new connection.
func (p *Piece) IsAccepting() bool { return p.IsBlocked() && p.class() == syscalls.Accept }

// AwaitsAny reports whether the piece is a wait for any of several things, and its
// record does not say which: a poll of several descriptors, or a wait for io_uring.
func (p *Piece) AwaitsAny() bool {
	if !p.IsBlocked() {
		return false
	}
	switch w := (record.Wait{Record: p.Slice}); p.class() {
	case syscalls.Poll, syscalls.Select:
		return w.FD() < 0 && w.Object() == 0 && !w.Is(record.Output) && (w.Kind() == record.Socket || w.Kind() == record.OtherObject)
	case syscalls.Completions:
		return !w.Is(record.Uninterruptible)
	default:
		return false
	}
}

func (p *Piece) class() syscalls.Class {
	return p.Thread.Process.Timeline().Syscalls.Class(record.Wait{Record: p.Slice}.Syscall())
}

// Lane is a list of pieces in order of time. They do not overlap.
type Lane []Piece

// Thread appends the runs and waits that a thread has in an interval.
func (l Lane) Thread(thread *timeline.Thread, during timeline.Interval) Lane {
	return l.ThreadByRule(thread, during, nil)
}

// ThreadByRule is [Lane.Thread] for an interval that only a rule shows to be the request's.
func (l Lane) ThreadByRule(thread *timeline.Thread, during timeline.Interval, by *rule.Rule) Lane {
	for p := range PiecesOf(thread, during) {
		p.Rule = by
		l = l.Add(p)
	}
	return l
}

// PiecesOf yields a thread's runs and waits, cut to an interval.
func PiecesOf(thread *timeline.Thread, during timeline.Interval) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		list := thread.Slices()
		for i := list.Search(during.From + 1); i < list.Len(); i++ {
			slice := list.At(i)
			if slice.Start() >= during.To {
				return
			}
			if p := (Piece{Interval: timeline.Of(slice).Clip(during), Thread: thread, Slice: slice}); p.To > p.From && !yield(p) {
				return
			}
		}
	}
}

// Add appends the part of a piece that lies after the lane's end, if there is any.
func (l Lane) Add(p Piece) Lane {
	if len(l) > 0 {
		p.From = max(p.From, l[len(l)-1].To)
	}
	if p.To <= p.From {
		return l
	}
	return append(l, p)
}

// Clip keeps the parts of a lane that lie in an interval. It overwrites the lane.
func (l Lane) Clip(during timeline.Interval) Lane {
	kept := l[:0]
	for _, p := range l {
		p.Interval = p.Clip(during)
		kept = kept.Add(p)
	}
	return kept
}

// Uncovered returns how much of an interval the lane leaves out.
func (l Lane) Uncovered(during timeline.Interval) time.Duration {
	left := during.Duration()
	for i := range l {
		left -= l[i].Duration()
	}
	return left
}
