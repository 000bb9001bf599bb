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
	minExcess = 10 * time.Millisecond
)

// choice says what is to be done with one span, and then what was done.
type choice struct {
	operation *baseline.Operation // nil without baselines
	usual     baseline.Usual
	// long is set if the span lasts explain_above, and slow if it is to get a verdict too.
	long, slow bool
	// severe is set if the span lasted attr.AlwaysSlow, failed or was late, and unusual if it is slow for its operation.
	severe, unusual bool
	// isEntry is set for the span by which a request came into its service.
	isEntry bool
	// sampled is set if the span's trace is in the sample.
	sampled bool
	// trains is set if the span's breakdown goes to the baseline, and seedsBaseline if the baseline has too few so far.
	trains, seedsBaseline bool
	// awaited is set if the span's parent is still to come in a later batch, and may then need the span's verdict.
	awaited bool

	// firstChild and nextSibling list the long children of a long span, the shortest
	// first. Each is an index into the batch plus one, so that 0 ends the list.
	firstChild, nextSibling int
	// shed is set if the span goes without its verdict for want of time, bytes or memory. isWrapper is set if it
	// is left as it came because it only wraps another span, and its children then count as its parent's.
	visited, shed, isWrapper bool
	form                     form
}

func (c *choice) needsWork() bool { return c.slow || c.sampled || c.trains || c.awaited }

func isUnusual(latency time.Duration, usual baseline.Usual) bool {
	return usual.Known && latency-usual.Latency >= max(minExcess, usual.Latency/2)
}

// choose decides which of the joined batch's spans gain anything, and gives every
// span's duration to the baselines.
func (e *explainer) choose(resource pcommon.Resource) (wanted demand) {
	clear(e.seeds)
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
		if c.usual.Lacking > 0 && joined && !c.unusual && e.seeds[c.operation] < c.usual.Lacking {
			c.seedsBaseline = true
			e.seeds[c.operation]++
		}
		c.trains = c.seedsBaseline || c.sampled && c.operation != nil && c.usual.Lacking == 0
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
// middleware does. The sign is that it fills an enclosing span that took its usual time, which could not be if
// the span had really grown so much.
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
