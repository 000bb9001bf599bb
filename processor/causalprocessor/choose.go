package causalprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/storage/rows"
)

const (
	// A span under attr.AlwaysSlow is slow if it is half again the usual duration, and this much over it.
	leastExcess = 10 * time.Millisecond
)

// choice is what is to be done with one span, and what was.
type choice struct {
	operation *baseline.Operation // nil without baselines
	usual     baseline.Usual
	// long is set if the span lasts explain_above, and slow if it is to get a verdict too.
	long, slow bool
	// severe is set if it lasted attr.AlwaysSlow, failed or was late, and unusual if it is slow for its operation.
	severe, unusual bool
	// isEntry is set if a request came into its service with it.
	isEntry bool
	// sampled is set if its trace is in the sample.
	sampled bool
	// teaches is set if its breakdown goes to the baseline, and urgent if that lacks one.
	teaches, urgent bool
	// awaited is set if its parent is still to come, and may then need its verdict.
	awaited bool

	// firstChild and nextSibling list the long children of a long span, the shortest
	// first. They are one more than a position.
	firstChild, nextSibling int
	// passedOver is set for one that is left as it came, since it only wraps another.
	visited, shed, passedOver bool
	form                      form
}

func (c *choice) needsWork() bool { return c.slow || c.sampled || c.teaches || c.awaited }

func isUnusual(latency time.Duration, usual baseline.Usual) bool {
	return usual.Known && latency-usual.Latency >= max(leastExcess, usual.Latency/2)
}

// choose decides which of the joined batch's spans gain anything, and teaches the baselines
// every duration.
func (e *explainer) choose(resource pcommon.Resource) (wanted demand) {
	clear(e.teachers)
	for i := range e.batch.Spans {
		s, joined := &e.batch.Spans[i], e.batch.Matches[i].Method > join.ByProcess
		var c choice
		queued := e.batch.Queued(i)
		latency := s.Duration() + queued
		if e.baselines != nil && s.Plausible() {
			c.operation, c.usual = e.baselines.Observe(e.service, e.spans[i].Name(), time.Duration(s.End), s.Duration(), queued)
		}
		c.unusual = isUnusual(latency, c.usual)
		c.long = latency >= e.config.ExplainAbove
		c.severe = c.long && (latency >= attr.AlwaysSlow || e.spans[i].Status().Code() == ptrace.StatusCodeError || e.hub.IsLate(resource, e.spans[i]))
		c.slow = c.severe || c.long && (e.config.ExplainAll || c.unusual || !c.usual.Known)
		c.isEntry = rows.IsEntry(e.spans[i])
		c.sampled = joined && attr.IsSampled(s.Trace)
		if c.usual.Lacking > 0 && joined && !c.unusual && e.teachers[c.operation] < c.usual.Lacking {
			c.urgent = true
			e.teachers[c.operation]++
		}
		c.teaches = c.urgent || c.sampled && c.operation != nil && c.usual.Lacking == 0
		c.awaited = joined && c.long && !c.isEntry && e.batch.Parent(i) < 0
		e.choices = append(e.choices, c)
	}
	unusuals := 0
	for i := range e.choices {
		c := &e.choices[i]
		if c.slow && c.unusual && !c.severe && !e.config.ExplainAll && e.onlySeemsUnusual(i) {
			c.slow = false
		}
		if !c.slow || !e.isJudged(i) {
			continue
		}
		if c.isEntry {
			wanted.entries++
		} else {
			wanted.inner++
		}
		if c.severe {
			wanted.severe++
		} else if c.unusual {
			unusuals++
		}
	}
	if 4*unusuals > len(e.spans) { // so many are no jitter
		wanted.severe += unusuals
	}
	return wanted
}

// onlySeemsUnusual reports whether a span shares its name with much shorter ones of another kind, as Express's
// middleware does. It fills a span round it that took its usual time, which that could not have if this one had grown so much.
func (e *explainer) onlySeemsUnusual(i int) bool {
	duration := e.batch.Spans[i].Duration()
	if 4*e.choices[i].usual.Latency > duration {
		return false
	}
	for outer := range e.batch.Ancestors(i) {
		if c := &e.choices[outer]; c.usual.Known && !c.unusual {
			return 5*duration >= 4*e.batch.Spans[outer].Duration() && 3*c.usual.Latency >= 2*duration
		}
	}
	return false
}
