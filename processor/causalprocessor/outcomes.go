package causalprocessor

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/cause"
)

// adviceAfter is how many spans are counted before the log gives advice on those that went unexplained.
const adviceAfter = 1000

// outcomes counts how the spans since the last advice were joined.
type outcomes struct {
	sync.Mutex
	tally cause.Tally
}

func (p *causalProcessor) count(ctx context.Context, matches []join.Match) {
	batch := cause.Tally{}
	for i := 0; i < len(matches); {
		first := i
		for i < len(matches) && matches[i].Method == matches[first].Method && matches[i].Reason == matches[first].Reason {
			i++
		}
		batch[cause.Outcome{Method: matches[first].Method.String(), Reason: matches[first].Reason}] += int64(i - first)
	}
	p.hub.Counters.AddJoins(batch)
	p.outcomes.Lock()
	defer p.outcomes.Unlock()
	if p.outcomes.tally == nil {
		p.outcomes.tally = cause.Tally{}
	}
	for outcome, n := range batch {
		p.outcomes.tally[outcome] += n
		p.telemetry.CausalSpans.Add(ctx, n, metric.WithAttributes(
			attribute.String("join", outcome.Method), attribute.String("unexplained", string(outcome.Reason))))
	}
	if p.outcomes.tally.Total() >= adviceAfter {
		for _, advice := range p.outcomes.tally.Advice() {
			// The receiver has said why there are no probes, and once is enough.
			if advice.Reason != cause.NoProbes {
				p.logger.Warn(advice.Text, zap.Int("percent", advice.Percent))
			}
		}
		clear(p.outcomes.tally)
	}
}
