package neo4jexporter

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"

	"github.com/underspan/underspan/exporter/neo4jexporter/internal/metadata"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/storage/asyncexport"
)

type factory struct {
	exporter.Factory
	hub.Owner
}

// NewFactory returns the factory of the neo4j exporter.
func NewFactory() exporter.Factory {
	f := new(factory)
	f.Factory = exporter.NewFactory(metadata.Type, createDefaultConfig,
		exporter.WithTraces(f.createTraces, metadata.TracesStability), exporter.WithLogs(f.createLogs, metadata.LogsStability))
	return f
}

func createDefaultConfig() component.Config {
	return &Config{MaxAge: 72 * time.Hour, MaxProcesses: 20000, MaxResources: 20000, Sending: asyncexport.DefaultConfig()}
}

func (f *factory) createTraces(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Traces, error) {
	w, err := newWriter(settings, config.(*Config))
	if err != nil {
		return nil, err
	}
	return asyncexport.Traces(ctx, settings, &f.Owner, &w.config.Sending, w.sink())
}

func (f *factory) createLogs(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Logs, error) {
	w, err := newWriter(settings, config.(*Config))
	if err != nil {
		return nil, err
	}
	return asyncexport.Logs(ctx, settings, &f.Owner, &w.config.Sending, w.sink())
}
