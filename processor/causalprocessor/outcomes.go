package causalprocessor

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

const (
	// adviceAfter is how many spans are examined before the log gives advice on those that went unexplained. If all that
	// were examined agree, it is enough that they stand for so many.
	adviceAfter = 1000
	// minCounted is the least number of a batch's spans whose outcomes stand for those that are not examined.
	minCounted = 4
	// For a busy sender one such span is enough, and it stands for standInBatches more batches that have no sampled span.
	// That is a few seconds of its spans at most. Up to maxStandIns senders are remembered.
	standInBatches, maxStandIns = 7, 1024
)

// outcomes counts how the spans since the last advice were joined.
type outcomes struct {
	sync.Mutex
	tally    cause.Tally
	examined int
	// labels has the metric's attributes for each outcome.
	labels map[cause.Outcome][]metric.AddOption
}

// standIns has the outcome of a recent healthy span of each busy sender. Its zero value is ready, and it is safe for concurrent use.
type standIns struct {
	mu        sync.Mutex
	byProcess map[processID]standIn
}

type processID struct {
	pid     record.PID
	started record.Time
}

type standIn struct {
	outcome cause.Outcome
	batches int // that it may still stand for
}

// use returns a process's outcome for one more batch, or the zero outcome.
func (s *standIns) use(id processID) cause.Outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.byProcess[id]
	if kept.batches == 0 {
		return cause.Outcome{}
	}
	kept.batches--
	s.byProcess[id] = kept
	return kept.outcome
}

func (s *standIns) put(id processID, outcome cause.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byProcess == nil || len(s.byProcess) == maxStandIns {
		s.byProcess = map[processID]standIn{}
	}
	s.byProcess[id] = standIn{outcome, standInBatches}
}

// examineToCount finds what will stand for the spans that are not examined, where the sample has too few spans.
func (e *explainer) examineToCount() {
	processes, isSure := e.batch.Processes()
	if !isSure || !e.isBusy() {
		e.examineAtSteps(minCounted - len(e.counted))
		return
	}
	id := processID{processes[0].PID, processes[0].Started}
	if len(e.counted) == 0 {
		if e.standIn = e.standIns.use(id); e.standIn != (cause.Outcome{}) {
			return
		}
		e.examineAtSteps(1)
	}
	if len(e.counted) > 0 {
		e.standIns.put(id, e.outcomeOf(e.counted[0]))
	}
}

// examineAtSteps counts some more healthy spans, evenly spread.
func (e *explainer) examineAtSteps(more int) {
	b := &e.batch
	if more <= 0 {
		return
	}
	step := max(1, len(b.Spans)/more)
	for i := step / 2; i < len(b.Spans); i += step {
		if !e.choices[i].slow {
			b.Examine(i)
			e.counted = append(e.counted, i)
		}
	}
	for i := 0; len(e.counted) == 0 && i < len(b.Spans); i++ {
		if !b.IsExamined(i) {
			b.Examine(i)
			e.counted = append(e.counted, i)
		}
	}
}

// outcomeOf returns how an examined span counts. A healthy span that was passed on a moment ahead of the timeline,
// to spare a client in a hurry, is no sign of a gap.
func (e *explainer) outcomeOf(i int) cause.Outcome {
	if e.isHurried && !e.choices[i].slow && !e.config.ExplainAll && e.batch.IsJustAhead(i) {
		return cause.Outcome{Method: join.ByProcess.String(), Reason: cause.Shed}
	}
	return cause.Outcome{Method: e.batch.Matches[i].Method.String(), Reason: e.batch.Matches[i].Reason}
}

// tally counts every span of the batch. An examined span counts under its own outcome. The
// others are shared out among the outcomes of the healthy spans that were examined to stand for them.
func (e *explainer) tally() cause.Tally {
	tally, examined := cause.Tally{}, e.batch.Examined()
	for n := 0; n < len(examined); {
		first, outcome := n, e.outcomeOf(examined[n])
		for n < len(examined) && e.outcomeOf(examined[n]) == outcome {
			n++
		}
		tally[outcome] += int64(n - first)
	}
	rest := len(e.spans) - len(examined)
	if e.standIn != (cause.Outcome{}) {
		tally[e.standIn] += int64(rest)
	}
	for n, i := range e.counted {
		tally[e.outcomeOf(i)] += int64((rest + n) / len(e.counted))
	}
	return tally
}

func (p *causalProcessor) count(ctx context.Context, batch cause.Tally, examined int) {
	p.hub.Counters.AddJoins(batch)
	p.outcomes.Lock()
	defer p.outcomes.Unlock()
	if p.outcomes.tally == nil {
		p.outcomes.tally, p.outcomes.labels = cause.Tally{}, map[cause.Outcome][]metric.AddOption{}
	}
	for outcome, n := range batch {
		p.outcomes.tally[outcome] += n
		if p.outcomes.labels[outcome] == nil {
			p.outcomes.labels[outcome] = []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(
				attribute.String("join", outcome.Method), attribute.String("unexplained", string(outcome.Reason))))}
		}
		p.telemetry.CausalSpans.Add(ctx, n, p.outcomes.labels[outcome]...)
	}
	p.outcomes.examined += examined
	if p.outcomes.examined >= adviceAfter || len(p.outcomes.tally) == 1 && p.outcomes.examined >= minCounted && p.outcomes.tally.Total() >= adviceAfter {
		for _, advice := range p.outcomes.tally.Advice() {
			// The receiver has said why there are no probes, and once is enough.
			if advice.Reason != cause.NoProbes {
				p.logger.Warn(advice.Text, zap.Int("percent", advice.Percent))
			}
		}
		clear(p.outcomes.tally)
		p.outcomes.examined = 0
	}
}
