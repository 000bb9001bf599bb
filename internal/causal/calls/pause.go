package calls

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// addPauses explains the time in which a request had no thread, and its process was collecting garbage.
func (e *Explainer) addPauses() {
	givesWay := func(p *lane.Piece) bool { return p.Slice == nil && isOpen(p) }
	if e.Duration() < lane.SlowHandOff || !e.isLong(e.freeIn(e.Interval, givesWay)) {
		return
	}
	for n := range samples {
		if part := partOf(e.Interval, n); 2*e.freeIn(part, givesWay) > part.Duration() && e.collectsAtStartOf(part) {
			e.found = append(e.found, lane.Piece{Interval: part, Park: record.ParkGC, Rule: collectedMeanwhile})
		}
	}
	// One sample is as likely a brief collection that did not hold the request up.
	if len(e.found) < minPauseSamples {
		e.found = e.found[:0]
	}
	e.overlay(givesWay)
}

// partOf returns the n-th of an interval's samples.
func partOf(during timeline.Interval, n int) timeline.Interval {
	every := during.Duration() / samples
	from := during.From.Add(time.Duration(n) * every)
	return timeline.Interval{From: from, To: from.Add(every)}
}

// isCollecting reports whether the process spent most of an interval collecting garbage, and did little else.
func (e *Explainer) isCollecting(during timeline.Interval) bool {
	collecting := 0
	for n := range samples {
		if e.collectsAtStartOf(partOf(during, n)) {
			collecting++
		}
	}
	return 2*collecting > samples
}

// collectsAtStartOf reports whether most of the process's runs, in the first ticks of an interval, were its garbage collector's.
func (e *Explainer) collectsAtStartOf(during timeline.Interval) bool {
	lead := 0
	during.To = min(during.To, during.From.Add(maxTick))
	for run := range e.Process.Runs(during) {
		if run.InGC() || registry.RoleOf(e.Process.Thread(run.TID())) == runtimes.StopsTheWorld {
			lead++
		} else if run.EndsAtTick() {
			lead--
		}
	}
	return lead > 0
}
