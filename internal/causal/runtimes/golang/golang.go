// Package golang follows goroutines.
//
// The probes look at a thread's current goroutine whenever they run on that thread: at a context
// switch, a scheduler tick or a socket call. A change between two looks is a [record.Sighting]. It
// says only that a goroutine came or left at some moment of that stretch, and why it parked. So a
// goroutine's lane is pieced together from the stretches in which it surely had a thread, and the
// waits in between are inferred from why it parked and what happened as it came back.
package golang

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Runtime is Go's.
type Runtime struct{ runtimes.Defaults }

// Recognise takes the processes whose goroutines the probes follow.
func (Runtime) Recognise(p *timeline.Process, _ string) (runtimes.Traits, bool) {
	return runtimes.Traits{Tasks: goroutines{}}, p.IsGo
}

// Lane returns what a goroutine did during a span that it began and ended.
func (Runtime) Lane(buffer lane.Lane, r *runtimes.Request) (lane.Lane, runtimes.Outcome) {
	if r.HasGap {
		return buffer, runtimes.Built // after a lost sighting, another goroutine's time would pass for this one's
	}
	calls := r.Others.Calls()
	l := walkGoroutine(buffer, r.Actor, r.Interval, r.Trace, calls)
	return l.WithDials(r.Actor.Thread.Process, r.Interval, r.Trace, calls), runtimes.Built
}

// AwaitedLane returns what a goroutine did in an interval, at whose start it may have been parked.
func (Runtime) AwaitedLane(buffer lane.Lane, a *lane.Awaited, during timeline.Interval, maxSlices int) (lane.Lane, bool) {
	if a.Task == 0 {
		return buffer, false
	}
	seen, whole := sightingsOf(a.Actor), during
	if seen.Count(during) > maxSlices {
		return buffer, true
	}
	if i := seen.Search(during.From); i > 0 {
		whole.From = min(whole.From, seen.At(i-1).Start())
	}
	return walkGoroutine(buffer, a.Actor, whole, [16]byte{}, nil).Clip(during), true
}

func sightingsOf(a lane.Actor) timeline.Records {
	return a.Thread.Process.Sightings(record.Goroutine(a.Task))
}

func sightingAt(list timeline.Records, i int) record.Sighting {
	return record.Sighting{Record: list.At(i)}
}

func actor(thread *timeline.Thread, g record.Goroutine) lane.Actor {
	return lane.Actor{Thread: thread, Task: lane.Task(g)}
}

// endsOnThread reports whether the goroutine has the thread at the end of a sighting's stretch.
func endsOnThread(s record.Sighting) bool {
	return s.Event() == record.Arrived || s.Event() == record.Stays
}

// beginsOnThread reports whether the goroutine had the thread at the start of a sighting's stretch.
func beginsOnThread(s record.Sighting) bool {
	return s.Event() == record.Left || s.Event() == record.Stays
}

// endsParked reports whether the goroutine has left the thread by the end of a sighting's stretch.
func endsParked(s record.Sighting) bool {
	return s.Event() == record.Left || s.Event() == record.Passed
}

// unseenRuns counts how often a goroutine ran and parked again between two of its sightings.
func unseenRuns(before, after record.Sighting) uint8 {
	runs := after.Switches() - before.Switches()
	if after.Event() == record.Passed && runs > 0 {
		runs-- // that run is the sighting itself
	}
	return runs
}
