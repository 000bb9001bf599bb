package causalprocessor

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/internal/storage/rows"
)

const (
	// A span under attr.AlwaysSlow is slow if it is half again the usual duration, and this much over it.
	minExcess = 10 * time.Millisecond
	// observeEvery is the number of a busy operation's spans of which one goes to its baseline. It is a prime, so
	// as not to fall in step with the spans of a trace.
	observeEvery = 17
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
	// sampleEvery is the number of traces of which one is in that sample.
	sampleEvery uint16
	// skipped counts the operation's sampled quick spans that were not on record, for which this quick span stands too.
	// A longer span is always on record, and is not like them.
	skipped uint16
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

// isNearSlow reports whether a wait in a queue that is too short for the timeline to list could make a span long or slow.
func isNearSlow(duration time.Duration, usual baseline.Usual, explainAbove time.Duration) bool {
	most := duration + timeline.MinQueued
	return most >= explainAbove && (duration < explainAbove || most >= attr.AlwaysSlow || isUnusual(most, usual))
}

// choose decides which of the opened batch's spans gain anything, and gives their durations
// to the baselines. It examines those spans and all that they depend on.
func (e *explainer) choose(resource pcommon.Resource) (wanted demand) {
	clear(e.seeds)
	e.choices = slices.Grow(e.choices, len(e.spans))[:len(e.spans)]
	for i := range e.choices {
		e.chooseFor(i, resource)
	}
	e.chooseOrphans()
	e.examineDependencies()
	unusuals := 0
	for _, i := range e.batch.Examined() {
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

func (e *explainer) chooseFor(i int, resource pcommon.Resource) {
	b, s, c, span := &e.batch, &e.batch.Spans[i], &e.choices[i], e.spans[i]
	duration, queued := s.Duration(), time.Duration(0)
	if s.Kind == join.Server {
		if most := b.MaxQueued(i); b.IsExamined(i) || most > 0 && duration+most >= e.config.ExplainAbove {
			b.Examine(i)
			queued = b.Queued(i)
		}
	}
	if e.baselines != nil && s.Plausible() {
		c.operation, c.usual = e.observe(span.Name(), s, queued)
	}
	c.isEntry = rows.IsEntry(span)
	if s.Kind == join.Server && !b.IsExamined(i) && isNearSlow(duration, c.usual, e.config.ExplainAbove) {
		b.Examine(i)
		queued = b.Queued(i)
	}
	latency := duration + queued
	c.unusual = isUnusual(latency, c.usual)
	c.long = latency >= e.config.ExplainAbove
	c.severe = c.long && (latency >= attr.AlwaysSlow || s.Failed || e.hub.IsLate(resource, span))
	c.slow = c.severe || c.long && (e.config.ExplainAll || c.unusual || !c.usual.Known)

	inSample := attr.IsSampled(s.Trace) && e.staysInSample(i)
	maySeed := c.usual.Lacking > 0 && !c.unusual && e.seeds[c.operation] < c.usual.Lacking
	if !b.IsExamined(i) && !c.slow && !inSample && (!maySeed || !b.MayJoin(i) || !c.operation.Try()) {
		return
	}
	b.Examine(i)
	m := &b.Matches[i]
	joined := m.Method > join.ByProcess
	// Where quick requests are left out, the longer ones would teach more than their share.
	isFair := !m.AmongQuick || m.IsQuick() || !c.usual.Known || c.usual.Duration >= join.MaxQuickRequest
	c.sampled = joined && inSample
	if maySeed && joined && isFair {
		c.seedsBaseline = true
		e.seeds[c.operation]++
	}
	c.trains = c.seedsBaseline || c.sampled && c.operation != nil && c.usual.Lacking == 0 && isFair
	if inSample && !c.slow {
		e.counted = append(e.counted, i)
		switch {
		case !m.IsQuick() || c.operation == nil:
		case joined:
			c.skipped = c.operation.TakeSkipped()
		default:
			c.operation.Skip()
		}
	}
}

// recentOperation is a baseline that a batch has just used.
type recentOperation struct {
	name      string
	operation *baseline.Operation
	usual     baseline.Usual
	// unobserved is how many more of its spans are only compared with usual.
	unobserved int
}

// observe gives a span's duration to its operation's baseline, and returns that as it stood before. A baseline
// moves by the minute, so one that is known learns from only some of a busy service's spans.
func (e *explainer) observe(name string, s *join.Span, queued time.Duration) (*baseline.Operation, baseline.Usual) {
	recent := &e.recent[len(name)%len(e.recent)]
	if recent.operation == nil || name != recent.name {
		*recent = recentOperation{name: name, operation: e.operations[name]}
		if recent.operation == nil {
			recent.operation = e.baselines.Operation(e.service, name)
			e.operations[name] = recent.operation
		}
	}
	if recent.unobserved > 0 {
		recent.unobserved--
		return recent.operation, recent.usual
	}
	recent.usual = recent.operation.Observe(time.Duration(s.End), s.Duration(), queued)
	if e.isBusy() && recent.usual.Known {
		recent.unobserved = observeEvery - 1
	}
	return recent.operation, recent.usual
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
