package cli

import (
	"context"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/connector/xconnector"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/xprocessor"

	"github.com/underspan/underspan/converter/pipelineconverter"
	"github.com/underspan/underspan/internal/causal/delivery"
)

// gateway handles spans that other collectors have explained, in a collector whose configuration is
// a stock one and must not be changed. It wraps the stock factories instead: what a processor has
// batched is split again, and a connector that counts spans is not shown the kernel child spans.
// Spans that nobody has explained pass unchanged.
//
// A gateway is also a converter that only reads the configuration, before any component is created.
type gateway struct{ pipelineconverter.Gateway }

func serveAsGateway(settings *otelcol.CollectorSettings) {
	g, stock := new(gateway), settings.Factories
	resolver := &settings.ConfigProviderSettings.ResolverSettings
	resolver.ConverterFactories = append(slices.Clone(resolver.ConverterFactories),
		confmap.NewConverterFactory(func(confmap.ConverterSettings) confmap.Converter { return g }))
	settings.Factories = func() (otelcol.Factories, error) {
		factories, err := stock()
		for kind, f := range factories.Processors {
			factories.Processors[kind] = g.wrapProcessor(f)
		}
		for kind, f := range factories.Connectors {
			factories.Connectors[kind] = g.wrapConnector(f)
		}
		return factories, err
	}
}

func (g *gateway) Convert(_ context.Context, conf *confmap.Conf) error {
	g.Gateway = pipelineconverter.ReadGateway(conf)
	return nil
}

// aliased is the interface by which the Collector learns a factory's deprecated name. Every factory
// from the Collector's constructors implements it, so the wrappers must too.
type aliased interface {
	DeprecatedAlias() component.Type
	SetDeprecatedAlias(component.Type)
}

// The Collector finds out by type assertion whether a factory supports profiles, so each wrapper
// has a second form that does.
type (
	batcherFactory struct {
		processor.Factory
		aliased
		gateway *gateway
	}
	profilesBatcherFactory struct {
		xprocessor.Factory
		aliased
		traces batcherFactory
	}
	counterFactory struct {
		connector.Factory
		aliased
		gateway *gateway
	}
	profilesCounterFactory struct {
		xconnector.Factory
		aliased
		traces counterFactory
	}
)

func (g *gateway) wrapProcessor(f processor.Factory) processor.Factory {
	alias, ok := f.(aliased)
	if !ok {
		return f
	}
	if profiles, ok := f.(xprocessor.Factory); ok {
		return profilesBatcherFactory{profiles, alias, batcherFactory{f, alias, g}}
	}
	return batcherFactory{f, alias, g}
}

func (g *gateway) wrapConnector(f connector.Factory) connector.Factory {
	alias, ok := f.(aliased)
	if !ok {
		return f
	}
	if profiles, ok := f.(xconnector.Factory); ok {
		return profilesCounterFactory{profiles, alias, counterFactory{f, alias, g}}
	}
	return counterFactory{f, alias, g}
}

func (f batcherFactory) CreateTraces(ctx context.Context, settings processor.Settings, config component.Config, next consumer.Traces) (processor.Traces, error) {
	if slices.Contains(f.gateway.Batchers, settings.ID.String()) {
		next = delivery.NewSplitter(f.gateway.Limit, settings.Logger).Before(next)
	}
	return f.Factory.CreateTraces(ctx, settings, config, next)
}

func (f profilesBatcherFactory) CreateTraces(ctx context.Context, settings processor.Settings, config component.Config, next consumer.Traces) (processor.Traces, error) {
	return f.traces.CreateTraces(ctx, settings, config, next)
}

func (f counterFactory) CreateTracesToMetrics(ctx context.Context, settings connector.Settings, config component.Config, next consumer.Metrics) (connector.Traces, error) {
	c, err := f.Factory.CreateTracesToMetrics(ctx, settings, config, next)
	return f.gateway.hideChildSpans(settings.ID, c), err
}

func (f counterFactory) CreateTracesToLogs(ctx context.Context, settings connector.Settings, config component.Config, next consumer.Logs) (connector.Traces, error) {
	c, err := f.Factory.CreateTracesToLogs(ctx, settings, config, next)
	return f.gateway.hideChildSpans(settings.ID, c), err
}

func (f profilesCounterFactory) CreateTracesToMetrics(ctx context.Context, settings connector.Settings, config component.Config, next consumer.Metrics) (connector.Traces, error) {
	return f.traces.CreateTracesToMetrics(ctx, settings, config, next)
}

func (f profilesCounterFactory) CreateTracesToLogs(ctx context.Context, settings connector.Settings, config component.Config, next consumer.Logs) (connector.Traces, error) {
	return f.traces.CreateTracesToLogs(ctx, settings, config, next)
}

func (g *gateway) hideChildSpans(id component.ID, c connector.Traces) connector.Traces {
	if c == nil || !slices.Contains(g.Counters, id.String()) {
		return c
	}
	return counter{c}
}

type counter struct{ connector.Traces }

func (c counter) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	own, hadChildren := delivery.WithoutChildSpans(traces)
	if hadChildren && own.ResourceSpans().Len() == 0 {
		return nil
	}
	return c.Traces.ConsumeTraces(ctx, own)
}
