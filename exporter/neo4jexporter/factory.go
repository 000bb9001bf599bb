package neo4jexporter

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"

	"github.com/underspan/underspan/exporter/neo4jexporter/internal/metadata"
	"github.com/underspan/underspan/internal/storage/asyncexport"
)

// NewFactory returns the factory of the neo4j exporter.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type, createDefaultConfig,
		exporter.WithTraces(createTraces, metadata.TracesStability), exporter.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{MaxAge: 72 * time.Hour, MaxProcesses: 20000, MaxResources: 20000, Sending: asyncexport.DefaultConfig()}
}

func createTraces(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Traces, error) {
	w, err := newWriter(settings, config.(*Config))
	if err != nil {
		return nil, err
	}
	return asyncexport.Traces(ctx, settings, &w.config.Sending, w.sink())
}

func createLogs(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Logs, error) {
	w, err := newWriter(settings, config.(*Config))
	if err != nil {
		return nil, err
	}
	return asyncexport.Logs(ctx, settings, &w.config.Sending, w.sink())
}
