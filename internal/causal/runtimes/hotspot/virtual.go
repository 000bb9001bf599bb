package hotspot

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// The probes read the id of the virtual thread on a carrier at each socket call, context switch and tick, and the
// Java agent sends the same id as thread.id. Why a virtual thread parked is not on record: package calls finds that out.

// NamedTask returns the virtual thread with the span's thread.id.
func (Runtime) NamedTask(span *runtimes.Span, p *timeline.Process) (lane.Actor, bool) {
	if span.Language != java || span.ThreadID <= 0 {
		return lane.Actor{}, false
	}
	seen := p.Sightings(record.Goroutine(span.ThreadID))
	if seen.Len() == 0 {
		return lane.Actor{}, false
	}
	// The carrier is the one that it was last seen on as the span began.
	carrier := p.Thread(seen.At(max(0, seen.Search(span.From+1)-1)).TID())
	return lane.Actor{Thread: carrier, Task: lane.Task(span.ThreadID)}, carrier != nil
}

// Lane returns a virtual thread's visits to its carriers.
func (Runtime) Lane(buffer lane.Lane, r *runtimes.Request) (lane.Lane, runtimes.Outcome) {
	switch {
	case r.Actor.Task == 0:
		return buffer, runtimes.Declined
	case r.HasGap:
		return buffer, runtimes.Built // after a lost sighting, another virtual thread's time would pass for this one's
	}
	return visits(buffer, r.Actor, r.Interval).WithDials(r.Actor.Thread.Process, r.Interval, r.Trace, r.Others.Calls()), runtimes.Built
}

// AwaitedLane is Lane for a virtual thread that another actor waited for.
func (Runtime) AwaitedLane(buffer lane.Lane, a *lane.Awaited, during timeline.Interval, maxSlices int) (lane.Lane, bool) {
	if a.Task == 0 || a.Thread.Process.Sightings(record.Goroutine(a.Task)).Count(during) > maxSlices {
		return buffer, a.Task != 0
	}
	return visits(buffer, a.Actor, during), true
}

// visits appends the time of a virtual thread's carriers from each of its arrivals to the last look that found it there.
func visits(l lane.Lane, a lane.Actor, during timeline.Interval) lane.Lane {
	p := a.Thread.Process
	seen := p.Sightings(record.Goroutine(a.Task))
	for i := max(0, seen.Search(during.From)-1); i < seen.Len() && seen.At(i).Start() <= during.To; i++ {
		this := record.Sighting{Record: seen.At(i)}
		carrier := p.Thread(this.TID())
		if this.Event() == record.Left || carrier == nil {
			continue
		}
		visit := timeline.Interval{From: max(this.Start(), this.End().Add(-minVisit)), To: during.To}
		if timeline.Of(this.Record).Contains(during.From) {
			visit.From = during.From
		}
		if i+1 < seen.Len() {
			switch next := (record.Sighting{Record: seen.At(i + 1)}); {
			case seen.IsCut(i+1) || next.TID() != this.TID():
				visit.To = this.End()
			case next.Event() != record.Left:
				visit.To = next.End()
			case !timeline.Of(next.Record).Contains(during.To):
				visit.To = next.Start()
			}
		}
		l = l.Thread(carrier, visit.Clip(during))
	}
	return l
}
