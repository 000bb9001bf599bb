// Package eventloop separates the requests that share a thread which waits in epoll, as Node's,
// asyncio's and nginx's do.
//
// A loop switches between requests without the kernel's knowledge. Its time is cut into turns at
// the boundaries that are on record: polls, socket calls, and the starts and ends of spans. A
// boundary may claim the turn before it and the turn after it for a request. A turn goes to the
// stronger claim, and to nobody if two equal claims disagree. Between two of its turns a request is
// suspended, and what it awaited is inferred from its open calls and from what woke the loop.
package eventloop

import (
	"iter"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// maxRecentSlices bounds the runs and waits that blockedBefore goes back through.
	maxRecentSlices = 256
	// maxSparseSamples bounds the runs and waits that isSparse looks at.
	maxSparseSamples = 128
)

// Runtime is any event loop.
type Runtime struct{ runtimes.Defaults }

// Recognise takes every process, because any thread of any program can be a loop.
func (Runtime) Recognise(*timeline.Process, string) (runtimes.Traits, bool) {
	return runtimes.Traits{}, true
}

// Lane returns a request's turns and suspensions, if its thread is a loop.
func (Runtime) Lane(buffer lane.Lane, r *runtimes.Request) (lane.Lane, runtimes.Outcome) {
	thread, others := r.Actor.Thread, r.Others
	if !thread.UsesEpoll && !r.Traits.AlwaysOnLoop {
		return buffer, runtimes.Declined
	}
	mayShare := r.Duration() > maxSingleTurn || others.OverlapsOtherTrace()
	onLoop := mayShare && (r.Traits.AlwaysOnLoop || isLoop(thread, r.From)) || lane.Polls(thread, r.Interval)
	switch {
	case !onLoop:
		return buffer, runtimes.Declined
	case r.HasGap:
		return buffer, runtimes.Built // with a boundary lost, another request's turn would pass for this one's
	case isSparse(thread, r.Interval):
		return buffer, runtimes.Shed
	}
	calls, inbound := others.Calls(), others.Inbound()
	l := laneOf(buffer, request{
		Thread: thread, Span: r.Interval, Slack: r.Slack, IsCoarse: r.IsCoarse, Trace: r.Trace, Inbound: inbound,
		OwnMarks: others.DescendantEdges(), Calls: calls, IsCrowded: others.IsCrowded(), Collector: others.Collector(),
		Marks: func(list []runtimes.Mark, during timeline.Interval) []runtimes.Mark {
			return others.Marks(list, during, inbound != 0)
		},
	})
	return l.WithDials(thread.Process, r.Interval, r.Trace, calls), runtimes.Built
}

// isLoop reports whether one of a thread's last few waits before a moment was in epoll.
func isLoop(thread *timeline.Thread, at record.Time) bool {
	if list, i := thread.Slices(), thread.Slices().Search(at)-1; i >= 0 && list.At(i).Type() == record.TypeSum && (record.Sum{Record: list.At(i)}).Polls() {
		return true
	}
	left := recentWaits
	for wait := range blockedBefore(thread, at) {
		if lane.IsIdle(thread, wait) {
			return true
		}
		left--
		if left == 0 {
			break
		}
	}
	return false
}

// blockedBefore yields a thread's recent waits before a moment, latest first. It leaves out those for a CPU.
func blockedBefore(thread *timeline.Thread, at record.Time) iter.Seq[record.Wait] {
	return func(yield func(record.Wait) bool) {
		list := thread.Slices()
		end := list.Search(at)
		for i := end - 1; i >= max(0, end-maxRecentSlices); i-- {
			wait := record.Wait{Record: list.At(i)}
			if wait.Type() == record.TypeWait && !wait.Is(record.Preempted|record.Throttled) && !yield(wait) {
				return
			}
		}
	}
}

// isSparse reports whether the probes left out some of a thread's short slices and socket calls in an interval.
// It samples the runs, which say so: where many records were left out, many runs say it.
func isSparse(thread *timeline.Thread, during timeline.Interval) bool {
	list := thread.Slices()
	first, end := list.Search(during.From+1), min(list.Len(), list.Search(during.To)+1)
	for i, step := first, (end-first)/maxSparseSamples|1; i < end; i += step { // runs and waits alternate, so the step is odd
		if slice := list.At(i); slice.Type() == record.TypeRun && (record.Run{Record: slice}).Sparse() ||
			slice.Type() == record.TypeSum && (record.Sum{Record: slice}).Sparse() {
			return true
		}
	}
	return false
}
