package lane

import (
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// mostReadied bounds the wake-ups that are searched for one goroutine's.
const mostReadied = 512

// onReadier covers a wait for a lock or on a channel, if it is known which goroutine
// ended it, and reports whether it is.
func (w *walk) onReadier(back record.Sighting, away timeline.Interval, unseen uint8) bool {
	if unseen > 1 { // one can be the growth of its stack
		return false
	}
	wait := Piece{Interval: away, Park: record.ParkLock, Doubt: 0.05}
	list := w.process.Readied()
	last := list.Search(back.End()+1) - 1
	for i := last; i >= max(0, last-mostReadied) && list.Time(i) >= away.From && wait.Readier.Thread == nil; i-- {
		if s := (record.Sighting{Record: list.At(i)}); s.Goroutine() == back.Goroutine() {
			wait.To, wait.Readier = min(s.End(), away.To), Actor{w.process.Thread(s.TID()), s.Readier()}
		}
	}
	if wait.Readier.Thread == nil {
		if wait.Readier, wait.Doubt = w.exitedFor(back), 0.15; wait.Readier.Thread == nil {
			return false
		}
	}
	// A timer runs its function in a new goroutine, as for a context's deadline.
	if seen := w.process.Sightings(wait.Readier.Goroutine); seen.Len() == 0 || seen.Time(0) > wait.To.Add(-min(handOff, away.Duration()/2)) {
		return false
	}
	ready := wait.To
	wait.Interval = wait.Clip(w.span)
	w.lane = w.lane.add(wait)
	w.runnable(back, timeline.Interval{From: ready, To: away.To}, 0.05)
	return true
}

// exitedFor returns the one goroutine that exited just before another took over its
// thread. One that wakes another as its last act leaves no time for a look in between.
func (w *walk) exitedFor(back record.Sighting) (found Actor) {
	thread := w.process.Thread(back.TID())
	if thread == nil || back.Event() == record.Passed && back.Roaming() {
		return Actor{}
	}
	passers := w.process.Passers()
	for _, seen := range []timeline.Records{thread.Sightings(), passers[0], passers[1]} {
		for i := seen.Search(back.End()); i < seen.Len() && seen.Time(i) == back.End(); i++ {
			s := record.Sighting{Record: seen.At(i)}
			if s.TID() != back.TID() || s.Park() != record.ParkDead || s.Goroutine() == back.Goroutine() || s.Goroutine() == found.Goroutine {
				continue
			}
			if found.Thread != nil {
				return Actor{}
			}
			found = Actor{thread, s.Goroutine()}
		}
	}
	return found
}
