package domainprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"

	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/processor/domainprocessor/internal/metadata"
)

type factory struct {
	processor.Factory
	hub.Owner
}

// NewFactory returns the factory of the domain processor.
func NewFactory() processor.Factory {
	f := new(factory)
	f.Factory = processor.NewFactory(metadata.Type, createDefaultConfig, processor.WithTraces(f.createTraces, metadata.TracesStability))
	return f
}

func createDefaultConfig() component.Config { return &Config{MemoryMiB: 16} }

func (f *factory) createTraces(ctx context.Context, settings processor.Settings, config component.Config, next consumer.Traces) (processor.Traces, error) {
	p, err := newProcessor(settings, &f.Owner, config.(*Config))
	if err != nil {
		return nil, err
	}
	return processorhelper.NewTraces(ctx, settings, config, next, p.process,
		processorhelper.WithCapabilities(consumer.Capabilities{MutatesData: true}),
		processorhelper.WithStart(p.start), processorhelper.WithShutdown(p.shutdown))
}
