package causalprocessor

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/model/cause"
)

// adviceAfter is how many spans are examined before the log gives advice on those that went unexplained.
const adviceAfter = 1000

// outcomes counts how the spans since the last advice were joined.
type outcomes struct {
	sync.Mutex
	tally    cause.Tally
	examined int
}

// tally counts every span of the batch. An examined span counts under its own outcome. The
// others are shared out among the outcomes of the healthy spans that were examined to stand for them.
func (e *explainer) tally() cause.Tally {
	tally, examined := cause.Tally{}, e.batch.Examined()
	outcomeOf := func(i int) cause.Outcome {
		return cause.Outcome{Method: e.batch.Matches[i].Method.String(), Reason: e.batch.Matches[i].Reason}
	}
	for n := 0; n < len(examined); {
		first, outcome := n, outcomeOf(examined[n])
		for n < len(examined) && outcomeOf(examined[n]) == outcome {
			n++
		}
		tally[outcome] += int64(n - first)
	}
	rest := len(e.spans) - len(examined)
	for n, i := range e.counted {
		tally[outcomeOf(i)] += int64((rest + n) / len(e.counted))
	}
	return tally
}

func (p *causalProcessor) count(ctx context.Context, batch cause.Tally, examined int) {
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
	p.outcomes.examined += examined
	if p.outcomes.examined >= adviceAfter {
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
