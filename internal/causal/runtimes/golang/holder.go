package golang

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// nextTaker returns who had a place in the full channel that a goroutine gave up sending to at a moment, or nobody.
// The probes report the stretch in which a place was next freed. The holder ran in that stretch. If it had been
// parked since before the moment, it cannot have taken its place any later.
func (w *walk) nextTaker(waiter record.Sighting, gaveUp record.Time) (found lane.Actor) {
	freed, ok := w.nextFreed(waiter.Goroutine(), gaveUp)
	if !ok {
		return lane.Actor{}
	}
	ran := goroutines{}.Unplaced(nil, w.process, freed.To)
	for run := range w.process.Runs(freed) {
		thread := w.process.Thread(run.TID())
		if thread == nil {
			continue
		}
		ran = goroutines{}.Unplaced(lane.TasksOn(ran, thread, freed.Clamp(run.End())), w.process, freed.Clamp(run.End()))
		seen := thread.Sightings()
		for i := seen.Search(max(freed.From, run.Start()) + 1); i < seen.Len() && seen.Time(i) <= min(freed.To, run.End()); i++ {
			ran = append(ran, actor(thread, sightingAt(seen, i).Goroutine()))
		}
		if len(ran) > maxSightings {
			return lane.Actor{}
		}
	}
	for _, a := range ran {
		seen := sightingsOf(a)
		next := seen.Search(freed.From + 1)
		if next == seen.Len() || a.Task == found.Task || a.Task == lane.Task(waiter.Goroutine()) || next > 0 && onlyLoops(seen, next-1) {
			continue
		}
		if found.Thread != nil || next == 0 || seen.IsCut(next) {
			return lane.Actor{}
		}
		last, back := sightingAt(seen, next-1), sightingAt(seen, next)
		// Once a goroutine has exited, another may have its memory, and with it the count of its runs.
		if !endsParked(last) || last.End() > gaveUp || back.Late() || back.Park() != record.ParkDead && unseenRuns(last, back) > maxRunsToExit {
			return lane.Actor{}
		}
		found = a
	}
	return found
}

// gaveUpOnRoom covers a wait to send to a channel that was still full when the goroutine went on, or whose only holder was still
// parked. It reports whether the wait was one. The probes can miss a context's deadline, so a timer that woke the process then stands for it.
func (w *walk) gaveUpOnRoom(left, back record.Sighting, away timeline.Interval) bool {
	if left.Awaits()&record.AwaitsRoom == 0 {
		return false
	}
	wait := lane.Piece{Interval: away.Clip(w.span), Park: record.ParkLock}
	if freed, ok := w.nextFreed(left.Goroutine(), back.End()); ok && freed.From >= back.End() {
		wait.Readier, wait.Rule = w.nextTaker(left, back.End()), awaitedNextTaker
	} else if wait.Readier, wait.Rule = w.onlyOther(left, back.End()), awaitedOnlyOther; wait.Readier.Thread == nil {
		return false
	}
	for run := range w.process.Runs(timeline.Interval{From: away.To.Add(-lane.HandOff), To: back.End()}) {
		if thread := w.process.Thread(run.TID()); thread != nil {
			for p := range lane.PiecesOf(thread, timeline.Interval{From: run.Start() - 1, To: run.Start()}) {
				wait.TimedOut = wait.TimedOut || p.IsBlocked() && p.Slice.Duration() > lane.HandOff && record.Wait{Record: p.Slice}.Is(record.EndedByTimer)
			}
		}
	}
	w.lane = w.lane.Add(wait)
	return true
}

// onlyOther returns the only goroutine that can have filled the channel that another gave up sending to at a moment,
// or nobody. It serves where a place is given back and taken again between two looks, which leaves no trace. A
// goroutine that has waited before may be any background loop, so the holder must be in its first wait.
func (w *walk) onlyOther(waiter record.Sighting, gaveUp record.Time) (found lane.Actor) {
	searched := 0
	for g := range w.process.Goroutines() {
		if searched++; searched > maxSightings {
			return lane.Actor{}
		}
		seen := w.process.Sightings(g)
		i := seen.Search(gaveUp) - 1
		if i < 0 || g == waiter.Goroutine() {
			continue
		}
		last := sightingAt(seen, i)
		if last.Park() == record.ParkDead && last.End() <= waiter.End() || holdsNothing(seen, i) {
			continue
		}
		thread := w.process.Thread(last.TID())
		isFirstWait := !seen.IsCut(0) && last.End().Sub(seen.Time(0)) < maxPreamble
		hasEnded := last.Park() == record.ParkSleep && last.Due() < gaveUp
		if found.Thread != nil || thread == nil || !endsParked(last) || !isFirstWait || hasEnded || seen.Time(0) > waiter.End() {
			return lane.Actor{}
		}
		found = actor(thread, g)
	}
	return found
}

// holdsNothing reports whether a goroutine's i-th sighting leaves it idle: as one of the runtime's own, or in the loop of a batch processor.
func holdsNothing(seen timeline.Records, i int) bool {
	s := sightingAt(seen, i)
	return endsParked(s) && (s.Park() == record.ParkGC || s.Park() == record.ParkUnknown || onlyLoops(seen, i))
}

// nextFreed returns the stretch in which a place was first freed in the channel that a goroutine gave up on at a moment.
func (w *walk) nextFreed(waiter record.Goroutine, gaveUp record.Time) (_ timeline.Interval, ok bool) {
	list := w.process.Readied()
	first := list.Search(gaveUp)
	for i := first; i < min(list.Len(), first+maxSightings); i++ {
		if s := sightingAt(list, i); s.Event() == record.Freed && s.Goroutine() == waiter {
			// The probes keep only the channel of a goroutine's latest such wait.
			seen := w.process.Sightings(waiter)
			for j := seen.Search(gaveUp); j < seen.Len() && seen.Time(j) < s.End(); j++ {
				if sightingAt(seen, j).Awaits()&record.AwaitsRoom != 0 {
					return timeline.Interval{}, false
				}
			}
			return timeline.Of(s.Record), true
		}
	}
	return timeline.Interval{}, false
}

// onlyLoops reports whether a goroutine that parked at its i-th sighting next parks on the same
// select and timer, as the SDK's batch processor does.
func onlyLoops(seen timeline.Records, i int) bool {
	before := sightingAt(seen, i)
	for j := i + 1; j < min(seen.Len(), i+1+maxToPark); j++ {
		if s := sightingAt(seen, j); endsParked(s) {
			return before.Park() == record.ParkChannel && s.Park() == record.ParkChannel && s.Due() != 0 && s.Due() == before.Due()
		}
	}
	return false
}
