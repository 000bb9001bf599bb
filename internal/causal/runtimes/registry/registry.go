// Package registry has the table of runtimes, and asks those that recognise a process in turn.
package registry

import (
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
	rows rows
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
		s.AnchorsClock = s.AnchorsClock || traits.AnchorsClock
		if traits.Tasks != nil {
			s.Tasks = traits.Tasks
			break
		}
	}
	return s
}

// TasksOf returns how a process's tasks are found, or nil if its actors are its threads.
func TasksOf(p *timeline.Process) runtimes.Tasks { return Of(p, "").Tasks }

// rows is a set of the table's rows, with a bit for each. It is walked for every span, where an iterator would cost more than the calls.
type rows uint64

func (r rows) first() runtimes.Runtime { return table[bits.TrailingZeros64(uint64(r))] }
func (r rows) rest() rows              { return r & (r - 1) }

// Prior multiplies the runtimes' factors.
func (s *Set) Prior(span *runtimes.Span, opener, closer *timeline.Thread) float64 {
	prior := 1.0
	for r := s.rows; r != 0; r = r.rest() {
		prior *= r.first().Prior(span, opener, closer)
	}
	return prior
}

// NamedTask returns the task that the first runtime finds.
func (s *Set) NamedTask(span *runtimes.Span, p *timeline.Process) (lane.Actor, bool) {
	for r := s.rows; r != 0; r = r.rest() {
		if task, found := r.first().NamedTask(span, p); found {
			return task, true
		}
	}
	return lane.Actor{}, false
}

// HidesTask reports whether any runtime rules a thread out.
func (s *Set) HidesTask(span *runtimes.Span, thread *timeline.Thread) bool {
	for r := s.rows; r != 0; r = r.rest() {
		if r.first().HidesTask(span, thread) {
			return true
		}
	}
	return false
}

// Lane returns the answer of the first runtime that does not decline.
func (s *Set) Lane(buffer lane.Lane, request *runtimes.Request) (lane.Lane, runtimes.Outcome) {
	for r := s.rows; r != 0; r = r.rest() {
		if l, outcome := r.first().Lane(buffer[:0], request); outcome != runtimes.Declined {
			return l, outcome
		}
	}
	return buffer[:0], runtimes.Declined
}

// AwaitedLane returns the lane of the first runtime that does not decline, or else that of the actor's thread.
func (s *Set) AwaitedLane(buffer lane.Lane, awaited *lane.Awaited, during timeline.Interval, maxSlices int) lane.Lane {
	for r := s.rows; r != 0; r = r.rest() {
		if l, built := r.first().AwaitedLane(buffer[:0], awaited, during, maxSlices); built {
			return l
		}
	}
	return buffer[:0].AwaitedThread(awaited, during, maxSlices)
}

// RoleOf returns the role that any of its process's runtimes gives a thread, which may be nil.
func RoleOf(thread *timeline.Thread) (role runtimes.Role) {
	if thread == nil {
		return role
	}
	for r := Of(thread.Process, "").rows; r != 0; r = r.rest() {
		role = max(role, r.first().RoleOf(thread))
	}
	return role
}

// RefineFutexWait lets each runtime refine what the one before it made of the wait.
func (s *Set) RefineFutexWait(wait *runtimes.FutexWait) {
	for r := s.rows; r != 0; r = r.rest() {
		r.first().RefineFutexWait(wait)
	}
}
