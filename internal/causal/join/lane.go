package join

import (
	"time"

	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
)

// Lane returns the pieces of the timeline that are the i-th span's own, in buffer's memory.
// It weakens the span's match if the span proves to share its thread in a way that cannot be
// untangled, or to lack records.
func (b *Batch) Lane(i int, buffer lane.Lane) lane.Lane {
	m, l, onLoop := &b.Matches[i], buffer[:0], false
	if m.Method > ByProcess {
		l, onLoop = b.laneOfActor(i, buffer)
	}
	b.calls.Forget()
	if m.Method < ByProcess || m.Reason != "" && m.Reason != cause.Ambiguous || m.Duration()+b.Queued(i) < b.Short {
		return l
	}
	b.others = others{b, i}
	l = b.calls.Explain(l, calls.Request{
		Span: b.callSpan(i), Process: m.Process, Inbound: b.others.Inbound(), OnLoop: onLoop, IsInFailure: b.isInFailure(i),
		Collector: b.others.Collector(), Others: &b.others,
	})
	if m.Method == ByProcess && 2*l.Uncovered(m.Interval) < m.Duration()+b.Queued(i) {
		m.Reason, m.Confidence = "", maxConfidence // its calls are its own, whichever threads made them
	}
	return l
}

// QueueLane returns the lane that the span of the last call of [Batch.Lane] had before it began, and how long that wait
// was. Both are zero unless the wait is a fair part of the request's time.
func (b *Batch) QueueLane(i int) (lane.Lane, time.Duration) {
	q := b.queueOf(i)
	if b.calls.Process == nil || q.Duration() < max(minJudgedQueue, rule.Part(minQueueShare, b.Matches[i].Duration())) {
		return nil, 0
	}
	return b.calls.Before(q), q.Duration()
}

// Calls knows the calls of the span of the last call of [Batch.Lane].
func (b *Batch) Calls() *calls.Explainer { return &b.calls }

// laneOfActor is the lane that the span's runtime gives it. onLoop says that the span shared a thread.
func (b *Batch) laneOfActor(i int, buffer lane.Lane) (_ lane.Lane, onLoop bool) {
	m := &b.Matches[i]
	set := b.search.runtimesOf(m.Process)
	b.others = others{b, i}
	b.request = runtimes.Request{
		Actor: m.Actor, Interval: m.Interval, Trace: b.Spans[i].Trace, Slack: m.slack, IsCoarse: isCoarse(b.Spans[i].Start),
		HasGap: m.Reason == cause.Gap, Traits: set.Traits, Others: &b.others,
	}
	l, outcome := set.Lane(buffer, &b.request)
	if outcome == runtimes.Declined && b.sharesThread(i) {
		outcome = runtimes.Ambiguous
	}
	switch outcome {
	case runtimes.Declined:
		l = l.Thread(m.Actor.Thread, m.Interval)
		if m.Reason == cause.Gap && l.Uncovered(m.Interval) <= rule.Part(maxLostShare, m.Duration()) {
			m.Reason = "" // the lost records were other threads', or too few to change a verdict
		} else if m.Reason == cause.Gap {
			m.Confidence = 0
		}
	case runtimes.Built:
		for j := 0; m.Alike && j < len(l); j++ {
			l[j].Socket = 0 // the tasks that are alike may have waited for different peers
		}
	case runtimes.Ambiguous:
		m.Method, m.Reason, m.Confidence = ByProcess, cause.Ambiguous, 0
	case runtimes.Shed:
		m.Reason = cause.Shed
	}
	return l, outcome == runtimes.Built && m.Actor.Task == 0
}

// sharesThread reports whether other traces had a fair part of a span's thread during it. The
// span may have called their code, or been left open for a callback to end. That shows in their
// spans, or outright in the context that an SDK publishes.
func (b *Batch) sharesThread(i int) bool {
	m := &b.Matches[i]
	for c := range contextsIn(m.Actor.Thread, m.Interval) {
		if c.Trace() != b.Spans[i].Trace {
			return true
		}
	}
	var shared time.Duration
	for j := range b.neighbours(i) {
		other := &b.Matches[j]
		if b.Spans[j].Trace == b.Spans[i].Trace || other.From < m.From && other.To >= m.To {
			continue
		}
		shared += max(0, m.Clip(other.Interval).Duration()-m.slack-other.slack)
		if shared > rule.Part(maxSharedShare, m.Duration()) {
			return true
		}
	}
	return false
}
