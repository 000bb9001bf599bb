package golang

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxVisits bounds the sightings that are searched for a goroutine's last one on a thread.
const maxVisits = 32

// walk builds a lane by going through one goroutine's sightings in order.
type walk struct {
	lane    lane.Lane
	process *timeline.Process
	span    timeline.Interval
	trace   [16]byte
	calls   []timeline.Interval
	ticks   ticks
}

// walkGoroutine appends what a goroutine did during a span that it began and ended.
// calls are the client spans that it is known to have been in meanwhile.
func walkGoroutine(l lane.Lane, a lane.Actor, span timeline.Interval, trace [16]byte, calls []timeline.Interval) lane.Lane {
	w := walk{lane: l, process: a.Thread.Process, span: span, trace: trace, calls: calls}
	seen := sightingsOf(a)
	first := max(0, seen.Search(span.From)-1)
	if first == 0 && seen.Len() > 0 && span.From < w.process.Followed {
		w.beforeFollowed(sightingAt(seen, 0))
	}
	for i := first; i < seen.Len(); i++ {
		this := sightingAt(seen, i)
		if this.Start() > span.To {
			if i == first && this.Event() == record.Left && !seen.IsCut(i) { // its arrival has expired
				w.onThread(this, span)
			}
			break
		}
		if seen.IsCut(i + 1) { // what it did from here to its next sighting is gone
			w.onThread(this, w.ownPart(this, timeline.Of(this.Record)))
			continue
		}
		var next record.Sighting
		if i+1 < seen.Len() {
			next = sightingAt(seen, i+1)
		}
		w.step(this, next)
		if next.Record != nil && returnedUnseen(seen, i) {
			w.returned(this, next)
		}
	}
	return w.lane
}

// beforeFollowed covers a wait that began before the probes followed the process's goroutines. The
// goroutine still says why it last parked, and it cannot have run while none of the process's threads did.
func (w *walk) beforeFollowed(first record.Sighting) {
	if first.Event() != record.Arrived {
		return
	}
	away := timeline.Interval{From: max(w.span.From, w.process.Timeline().Covered().From), To: first.Start()}
	for run := range w.process.Runs(timeline.Interval{From: away.From, To: w.process.Followed}) {
		if run.Start() < away.To.Add(-maxResumeTime) {
			away.From = max(away.From, min(run.End(), w.process.Followed))
		}
	}
	switch park := first.Park(); {
	case park == record.ParkSleep && first.Due().Sub(away.To).Abs() < maxResumeTime,
		park == record.ParkNetwork && first.Prompt():
		w.wait(park, away, parkedBeforeFollowed)
	}
}

// step covers a sighting's stretch, and the time from there to the stretch of the next. next may be empty.
func (w *walk) step(this, next record.Sighting) {
	stretch := timeline.Of(this.Record)
	if this.Event() == record.Left && next.Record != nil {
		stretch.To = min(stretch.To, next.End()) // its leaving was noticed after it had turned up elsewhere
	}
	w.onThread(this, w.ownPart(this, stretch))
	switch {
	case endsOnThread(this) && next.Record == nil:
		w.onThread(this, timeline.Interval{From: this.End(), To: w.span.To})
	case endsOnThread(this):
		if next.TID() == this.TID() && beginsOnThread(next) {
			w.onThread(this, timeline.Interval{From: this.End(), To: next.Start()})
		}
	case next.Record == nil || beginsOnThread(next): // its return was missed
		if this.Park() == record.ParkSleep {
			w.wait(record.ParkSleep, timeline.Interval{From: stretch.To, To: this.Due()}, sleptUntilDue)
		}
	default:
		away := timeline.Interval{From: stretch.To, To: next.Start()}
		if this.Prompt() {
			away.From = stretch.From
		}
		if next.Prompt() {
			away.To = next.End()
		} else if next.Event() == record.Passed && next.Roaming() {
			away.To = w.firstChance(next)
		}
		w.parked(this, next, away)
	}
}

// firstChance returns when a goroutine that came and went in a stretch can first have run. An idle
// process is not looked at, so such a stretch may begin long before any of its threads woke.
func (w *walk) firstChance(passed record.Sighting) record.Time {
	if passed.Duration() < minChannelWait {
		return passed.Start()
	}
	first, searched := passed.End(), 0
	for run := range w.process.Runs(timeline.Of(passed.Record)) {
		if searched++; searched > maxSightings {
			return passed.Start()
		}
		thread := w.process.Thread(run.TID())
		// The threads that were going idle as the stretch began ran nothing more.
		if run.End() > passed.Start().Add(sightingTolerance) && thread != nil && (run.TID() == passed.TID() || goroutines{}.AreRunBy(thread)) {
			first = min(first, run.Start())
		}
	}
	if first == passed.End() || w.process.Grain(passed.Start()) > 0 {
		return passed.Start()
	}
	return max(first, passed.Start())
}

// ownPart returns the part of a sighting's stretch in which the goroutine surely had the thread.
// It was running when it began the span, and when it ended it.
func (w *walk) ownPart(s record.Sighting, stretch timeline.Interval) timeline.Interval {
	own := stretch
	switch {
	case s.Owns():
	case s.Event() == record.Left && stretch.Contains(w.span.To) && !s.Prompt():
		own.To = w.span.To
	case s.Event() == record.Passed:
		if s.Roaming() || !stretch.Contains(w.span.From) || !stretch.Contains(w.span.To) {
			own.To = own.From
		}
	case s.Event() != record.Left && stretch.Contains(w.span.From):
		own.From = w.span.From
	default:
		own.To = own.From
	}
	return own
}

// returnedUnseen reports whether a goroutine left a thread at its i-th sighting, and is next seen on another
// thread that it was never seen to leave. It then left that thread and came back between two looks at it.
func returnedUnseen(seen timeline.Records, i int) bool {
	next := sightingAt(seen, i+1)
	if endsOnThread(sightingAt(seen, i)) || !beginsOnThread(next) {
		return false
	}
	for j := i; j >= max(0, i-maxVisits); j-- {
		if s := sightingAt(seen, j); s.TID() == next.TID() && !s.Roaming() {
			return endsOnThread(s)
		}
	}
	return false
}

// returned covers the time of a goroutine that returned unseen, from the first look at the
// thread that it returned to, or from the span's start.
func (w *walk) returned(left, next record.Sighting) {
	thread := w.process.Thread(next.TID())
	if thread == nil {
		return
	}
	if left.End() <= w.span.From {
		w.onThread(next, timeline.Interval{From: w.span.From, To: next.Start()})
		return
	}
	slices := thread.Slices()
	if i := slices.Search(left.End()); i < slices.Len() {
		w.onThread(next, timeline.Interval{From: slices.Time(i), To: next.Start()})
	}
}

// onThread adds the runs and waits that a sighting's thread has in an interval.
func (w *walk) onThread(s record.Sighting, during timeline.Interval) {
	during = during.Clip(w.span)
	if during.Duration() == 0 {
		return
	}
	if thread := w.process.Thread(s.TID()); thread != nil {
		w.lane = w.lane.Thread(thread, during)
	}
}

// wait adds a wait in user space.
func (w *walk) wait(park record.Park, during timeline.Interval, by *rule.Rule) {
	w.lane = w.lane.Add(lane.Piece{Interval: during.Clip(w.span), Park: park, Rule: by})
}

// waitThenQueue adds a wait in user space, and the time from its end to the goroutine's arrival.
func (w *walk) waitThenQueue(wait lane.Piece, back record.Sighting, arrival record.Time, by *rule.Rule) {
	ready := wait.To
	wait.Interval = wait.Clip(w.span)
	w.lane = w.lane.Add(wait)
	w.queued(back, timeline.Interval{From: ready, To: arrival}, by)
}
