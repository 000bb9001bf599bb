// Package registry has the table of runtimes, and asks those that recognise a process in turn.
package registry

import (
	"iter"
	"math/bits"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/cpython"
	"github.com/underspan/underspan/internal/causal/runtimes/eventloop"
	"github.com/underspan/underspan/internal/causal/runtimes/golang"
	"github.com/underspan/underspan/internal/causal/runtimes/hotspot"
	"github.com/underspan/underspan/internal/causal/runtimes/taskpool"
	v8 "github.com/underspan/underspan/internal/causal/runtimes/v8"
	"github.com/underspan/underspan/internal/model/timeline"
)

// table lists every runtime. The first that builds a lane wins, so the most specific come first.
var table = [...]runtimes.Runtime{
	golang.Runtime{},
	cpython.Runtime{},
	hotspot.Runtime{},
	v8.Runtime{},
	taskpool.Runtime{},
	eventloop.Runtime{},
}

// Set is the runtimes of one process. Its methods are those of [runtimes.Runtime], over all of them.
type Set struct {
	// Traits has each trait that any of them has.
	runtimes.Traits
	rows uint64 // a bit for each row of the table
}

// Of returns the runtimes that recognise a process. language is that of its spans, or "".
func Of(p *timeline.Process, language string) (s Set) {
	for row, r := range &table {
		traits, recognised := r.Recognise(p, language)
		if !recognised {
			continue
		}
		s.rows |= 1 << row
		s.OwnThreadIDs = s.OwnThreadIDs || traits.OwnThreadIDs
		s.EndsSpansAfterReply = s.EndsSpansAfterReply || traits.EndsSpansAfterReply
		s.AlwaysOnLoop = s.AlwaysOnLoop || traits.AlwaysOnLoop
		if traits.Tasks != nil {
			s.Tasks = traits.Tasks
			break
		}
	}
	return s
}

// TasksOf returns how a process's tasks are found, or nil if its actors are its threads.
func TasksOf(p *timeline.Process) runtimes.Tasks { return Of(p, "").Tasks }

func (s *Set) all() iter.Seq[runtimes.Runtime] {
	return func(yield func(runtimes.Runtime) bool) {
		for rows := s.rows; rows != 0; rows &= rows - 1 {
			if !yield(table[bits.TrailingZeros64(rows)]) {
				return
			}
		}
	}
}

// Prior multiplies the runtimes' factors.
func (s *Set) Prior(span *runtimes.Span, opener, closer *timeline.Thread) float64 {
	prior := 1.0
	for r := range s.all() {
		prior *= r.Prior(span, opener, closer)
	}
	return prior
}

// HidesTask reports whether any runtime rules a thread out.
func (s *Set) HidesTask(span *runtimes.Span, thread *timeline.Thread) bool {
	for r := range s.all() {
		if r.HidesTask(span, thread) {
			return true
		}
	}
	return false
}

// Lane returns the answer of the first runtime that does not decline.
func (s *Set) Lane(buffer lane.Lane, request *runtimes.Request) (lane.Lane, runtimes.Outcome) {
	for r := range s.all() {
		if l, outcome := r.Lane(buffer[:0], request); outcome != runtimes.Declined {
			return l, outcome
		}
	}
	return buffer[:0], runtimes.Declined
}

// AwaitedLane returns the lane of the first runtime that does not decline, or else that of the actor's thread.
func (s *Set) AwaitedLane(buffer lane.Lane, awaited *lane.Awaited, during timeline.Interval, maxSlices int) lane.Lane {
	for r := range s.all() {
		if l, built := r.AwaitedLane(buffer[:0], awaited, during, maxSlices); built {
			return l
		}
	}
	return buffer[:0].AwaitedThread(awaited, during, maxSlices)
}

// RefineFutexWait lets each runtime refine what the one before it made of the wait.
func (s *Set) RefineFutexWait(wait *runtimes.FutexWait) {
	for r := range s.all() {
		r.RefineFutexWait(wait)
	}
}
