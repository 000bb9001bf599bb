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

	"github.com/underspan/underspan/internal/hub/deadline"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/processor/domainprocessor/internal/metadata"
)

type domainProcessor struct {
	labeller  *domain.Labeller
	telemetry *metadata.TelemetryBuilder
}

func newProcessor(settings processor.Settings, config *Config) (*domainProcessor, error) {
	rules, err := config.rules()
	if err != nil {
		return nil, err
	}
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &domainProcessor{domain.NewLabeller(rules, config.MemoryMiB<<20), telemetry}, nil
}

func (p *domainProcessor) start(context.Context, component.Host) error {
	deadline.Register(p)
	return nil
}

// IsLate implements deadline.Checker.
func (p *domainProcessor) IsLate(resource pcommon.Resource, span ptrace.Span) bool {
	return p.labeller.IsLate(&domain.Span{
		Name: span.Name(), Start: timeOf(span.StartTimestamp()), End: timeOf(span.EndTimestamp()), Details: &source{span, resource.Attributes()},
	})
}

func (p *domainProcessor) shutdown(context.Context) error {
	deadline.Unregister(p)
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
