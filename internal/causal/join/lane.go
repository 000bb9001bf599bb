package join

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
)

// Lane returns the pieces of the timeline that are the i-th span's own, in buffer's memory.
// It weakens the span's match if the span proves to share its thread in a way that cannot be
// untangled, or to lack records.
func (b *Batch) Lane(i int, buffer lane.Lane) lane.Lane {
	m := &b.Matches[i]
	if m.Method <= ByProcess {
		return buffer[:0]
	}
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
	return l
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
