package golang

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// onReadier covers a wait for a lock or on a channel with the goroutine that ended it. It reports
// false, and adds nothing, if that goroutine is not known.
func (w *walk) onReadier(left, back record.Sighting, away timeline.Interval, unseen uint8) bool {
	if unseen > stackGrowths {
		return false
	}
	wait := lane.Piece{Interval: away, Park: record.ParkLock, OnMutex: left.Park() == record.ParkLock, ForWork: left.Awaits()&record.AwaitsToken != 0, Rule: awaitedReadier}
	list := w.process.Readied()
	last := list.Search(back.End()+1) - 1
	for i := last; i >= max(0, last-maxSightings) && list.Time(i) >= away.From && wait.Readier.Thread == nil; i-- {
		if s := sightingAt(list, i); s.Event() == record.Readied && s.Goroutine() == back.Goroutine() {
			wait.To, wait.Readier = min(s.End(), away.To), actor(w.process.Thread(s.TID()), s.Readier())
		}
	}
	if wait.Readier.Thread == nil {
		wait.Readier, wait.Rule = w.exitedBefore(back), awaitedExiting
	}
	if wait.Readier.Thread == nil {
		return false
	}
	// A goroutine that was born just before is a timer's, such as that of a context's deadline. It was not waited for.
	if seen := sightingsOf(wait.Readier); seen.Len() == 0 || seen.Time(0) > wait.To.Add(-min(lane.HandOff, away.Duration()/2)) {
		return false
	}
	w.waitThenQueue(wait, back, away.To, queuedAfterReadier)
	return true
}

// exitedBefore returns the only goroutine that exited on a thread just before another arrived there,
// or nobody. A goroutine whose last act is to wake another leaves the probes no time to see the wake-up.
func (w *walk) exitedBefore(back record.Sighting) (found lane.Actor) {
	thread := w.process.Thread(back.TID())
	if thread == nil || back.Event() == record.Passed && back.Roaming() {
		return lane.Actor{}
	}
	passes := w.process.Passes()
	for _, seen := range []timeline.Records{thread.Sightings(), passes[0], passes[1]} {
		first := seen.Search(max(back.Start(), back.End().Add(-lane.HandOff)))
		for i := first; i < min(seen.Len(), first+maxSightings) && seen.Time(i) <= back.End(); i++ {
			s := sightingAt(seen, i)
			if s.Park() != record.ParkDead || s.Goroutine() == back.Goroutine() || lane.Task(s.Goroutine()) == found.Task {
				continue
			}
			if seenWithBack := s.TID() == back.TID() && s.End() == back.End(); !seenWithBack && !w.diedFromLongPark(s) || w.watchedClient(s) {
				continue
			}
			if found.Thread != nil {
				return lane.Actor{}
			}
			found = actor(thread, s.Goroutine())
		}
	}
	return found
}

// diedFromLongPark reports whether the probes found a goroutine gone that they had been watching while it was parked. Any
// thread may find that, and so before the one that ran it is looked at.
func (w *walk) diedFromLongPark(exit record.Sighting) bool {
	seen := w.process.Sightings(exit.Goroutine())
	i := seen.Search(exit.End()) - 1
	return exit.Roaming() && i >= 0 && endsParked(sightingAt(seen, i)) && exit.End().Sub(seen.Time(i)) > lane.SlowHandOff
}

// watchedClient reports whether a goroutine that has exited last waited for its process's own client. net/http starts
// such a goroutine beside each handler, and it wakes nobody but that handler.
func (w *walk) watchedClient(exit record.Sighting) bool {
	seen := w.process.Sightings(exit.Goroutine())
	last := seen.Search(exit.End()) - 1
	for i := last; i >= max(0, last-maxToPark); i-- {
		if s := sightingAt(seen, i); endsParked(s) {
			socket := w.process.Timeline().Socket(s.Socket())
			return s.Park() == record.ParkNetwork && socket != nil && socket.Serves
		}
	}
	return false
}
