package domainprocessor

import (
	"cmp"
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/processor/domainprocessor/internal/metadata"
)

type domainProcessor struct {
	id    string
	owner *hub.Owner
	hub   hub.Membership
	// unregister is nil until the processor starts.
	unregister func()
	labeller   *domain.Labeller
	telemetry  *metadata.TelemetryBuilder
}

func newProcessor(settings processor.Settings, owner *hub.Owner, config *Config) (*domainProcessor, error) {
	rules, err := config.rules()
	if err != nil {
		return nil, err
	}
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &domainProcessor{id: settings.ID.String(), owner: owner, labeller: domain.NewLabeller(rules, config.MemoryMiB<<20), telemetry: telemetry}, nil
}

func (p *domainProcessor) start(_ context.Context, host component.Host) error {
	p.hub = p.owner.Join(host)
	p.unregister = p.hub.Deadlines.Add(p.id, p)
	return nil
}

// IsLate implements hub.DeadlineChecker.
func (p *domainProcessor) IsLate(resource pcommon.Resource, span ptrace.Span) bool {
	return p.labeller.IsLate(&domain.Span{
		Name: span.Name(), Start: timeOf(span.StartTimestamp()), End: timeOf(span.EndTimestamp()), Details: &source{span, resource.Attributes()},
	})
}

func (p *domainProcessor) shutdown(context.Context) error {
	if p.unregister != nil {
		p.unregister()
	}
	p.hub.Leave()
	p.telemetry.Shutdown()
	return nil
}

func (p *domainProcessor) process(ctx context.Context, traces ptrace.Traces) (ptrace.Traces, error) {
	type outcome struct{ event, miss string }
	counts := map[outcome]int64{}
	spans, sources := read(traces)
	for i, label := range p.labeller.Label(spans) {
		if write(sources[i].span.Attributes(), &label) && !label.Inherited {
			counts[outcome{label.Event.Name, cmp.Or(string(label.Timing.Miss.Kind), "none")}]++
		}
	}
	for o, count := range counts {
		p.telemetry.DomainEvents.Add(ctx, count, metric.WithAttributes(attribute.String("event", o.event), attribute.String("miss", o.miss)))
	}
	return traces, nil
}
