package runtimes

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Tasks is the part of a runtime that moves tasks between threads, where the probes follow them.
type Tasks interface {
	// Noun is what the runtime calls a task, for a verdict's summary.
	Noun() string
	// Unplaced appends the tasks that may have been running at a moment on some thread, not known which.
	Unplaced(list []lane.Actor, p *timeline.Process, at record.Time) []lane.Actor
	// Offer offers those of the tasks that were running at a span's start or end which may have run it.
	// It returns the odds that a task which the probes missed did.
	Offer(span *Span, atStart, atEnd []lane.Actor, to Candidates) (missed float64)
	// Main returns the task that runs the program's main function. mainThread is the process's first thread.
	Main(mainThread *timeline.Thread) lane.Actor
	// AreRunBy reports whether a thread runs tasks at all, and is not only the runtime's helper.
	AreRunBy(thread *timeline.Thread) bool
}

// Candidates collects the actors that may have run one span.
type Candidates interface {
	Has(lane.Actor) bool
	Add(Candidate)
}

// Candidate is a task that may have run a span.
type Candidate struct {
	lane.Actor
	// Odds weigh it against the others. A thread that alone fits a span has 1.
	Odds float64
	// Absence is why it was off its thread for most of the span, or [record.ParkUnknown].
	Absence record.Park
	// NeedsRequest is set if it counts only where it is seen to have read the span's request.
	NeedsRequest bool
}

// After is the moment at which to ask [Tasks.On] which task made a socket call. Without the
// syscall probes, the record that shows the task arriving has the same time as the call's.
func After(call record.Record) record.Time { return call.End() + 1 }
