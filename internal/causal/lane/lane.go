// Package lane works out which parts of a timeline are one request's own.
//
// A request with a thread to itself owns all of that thread's slices. A goroutine
// owns those of whichever thread it is on, and a request on an event loop those of
// its turns; in between, they wait in ways that no thread does. What a lane cannot
// vouch for it leaves out, and that time ends up unattributed.
package lane

import (
	"iter"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Actor is what ran a request: a thread, or a goroutine that began it on that thread.
type Actor struct {
	Thread    *timeline.Thread
	Goroutine record.Goroutine
}

// Is reports whether two actors are the same, wherever a goroutine has moved.
func (a Actor) Is(b Actor) bool {
	if a.Goroutine != 0 {
		return a.Goroutine == b.Goroutine && a.Thread.Process == b.Thread.Process
	}
	return a == b
}

// Piece is a stretch of a lane: part of a slice, or a wait in user space.
type Piece struct {
	timeline.Interval
	Thread *timeline.Thread
	// Slice is the run or wait that the piece is cut from, or nil.
	Slice record.Record
	// Park is why the request waited in user space, where Slice is nil.
	Park   record.Park
	Socket record.Object
	// Sending is set if it waited for room in Socket, and not for bytes.
	Sending bool
	// Timeout is set if the sleep was one case of a select.
	Timeout bool
	// Readier is the goroutine that ended a goroutine's wait, where known.
	Readier Actor
	// Behind is the trace that the event loop was working for, where known.
	Behind [16]byte
	// Doubt is the chance that the piece is not the request's, or not as it seems.
	Doubt float64
}

// IsBlocked reports whether the piece is a thread's wait for anything but a CPU.
func (p *Piece) IsBlocked() bool {
	return p.Slice != nil && p.Slice.Type() == record.TypeWait && !record.Wait{Record: p.Slice}.Is(record.Preempted|record.Throttled)
}

// IsOnFutex reports whether the piece is a thread's wait on a futex.
func (p *Piece) IsOnFutex() bool { return p.IsBlocked() && p.class() == syscalls.Futex }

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

// Thread appends the slices that a thread has in an interval.
func (l Lane) Thread(thread *timeline.Thread, during timeline.Interval, doubt float64) Lane {
	for p := range piecesOf(thread, during) {
		p.Doubt = doubt
		l = l.add(p)
	}
	return l
}

func piecesOf(thread *timeline.Thread, during timeline.Interval) iter.Seq[Piece] {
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

func (l Lane) add(p Piece) Lane {
	if len(l) > 0 {
		p.From = max(p.From, l[len(l)-1].To)
	}
	if p.To <= p.From {
		return l
	}
	return append(l, p)
}

// Clip keeps the parts of a lane that lie in an interval, in its own memory.
func (l Lane) Clip(during timeline.Interval) Lane {
	kept := l[:0]
	for _, p := range l {
		p.Interval = p.Clip(during)
		kept = kept.add(p)
	}
	return kept
}

// IsSparse reports whether short slices and socket calls were left out of a thread's records in an
// interval. Where those are many, so are the runs that say so, and a part of them is looked at.
func IsSparse(thread *timeline.Thread, during timeline.Interval) bool {
	const most = 128
	list := thread.Slices()
	first, end := list.Search(during.From+1), min(list.Len(), list.Search(during.To)+1)
	for i, step := first, (end-first)/most|1; i < end; i += step { // runs and waits alternate, so the step is odd
		if slice := list.At(i); slice.Type() == record.TypeRun && (record.Run{Record: slice}).Sparse() {
			return true
		}
	}
	return false
}

// Holes reports whether pieces are missing from an interval.
func (l Lane) Holes(during timeline.Interval) bool {
	left := during.Duration()
	for i := range l {
		left -= l[i].Duration()
	}
	return left > 0
}
