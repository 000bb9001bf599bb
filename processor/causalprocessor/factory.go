package causalprocessor

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"

	"github.com/underspan/underspan/internal/causal/delivery"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
)

type factory struct {
	processor.Factory
	hub.Owner
	shared sharedSources
	// branches has the next consumer of each processor in the role branch, by its id.
	branches sync.Map
	// unchanged is written by the processors that explain, and read by those that deliver.
	unchanged delivery.Unchanged
}

// NewFactory returns the factory of the causal processor.
func NewFactory() processor.Factory {
	f := &factory{shared: sharedSources{byConfig: map[*Config]*sources{}}}
	f.Factory = processor.NewFactory(metadata.Type, createDefaultConfig, processor.WithTraces(f.create, metadata.TracesStability))
	return f
}

func createDefaultConfig() component.Config {
	return &Config{
		ExplainAbove: 5 * time.Millisecond,
		MaxWait:      defaultMaxWait,
		CPUBudget:    0.1,
		Timeline:     Timeline{MaxAge: 6 * time.Minute},
		Baseline:     Baseline{Enabled: true, MaxOperations: 2048},
		KernelSpans:  KernelSpans{Enabled: true, MinDuration: time.Millisecond, MaxPerSpan: 16},
		Delivery:     defaultDelivery(),
	}
}

func (f *factory) createExplaining(ctx context.Context, settings processor.Settings, config component.Config, next consumer.Traces) (processor.Traces, error) {
	p, err := newProcessor(f, settings, config.(*Config))
	if err != nil {
		return nil, err
	}
	return processorhelper.NewTraces(ctx, settings, config, vetted{next, p.config.Senders.Strict}, p.process,
		processorhelper.WithCapabilities(consumer.Capabilities{MutatesData: true}),
		processorhelper.WithStart(p.start), processorhelper.WithShutdown(p.shutdown))
}
