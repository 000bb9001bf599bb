package evidenceconnector

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/connector/xconnector"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/xconsumer"

	"github.com/underspan/underspan/connector/evidenceconnector/internal/metadata"
	"github.com/underspan/underspan/internal/base/ratelog"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/storage/rows"
)

type factory struct {
	xconnector.Factory
	hub.Owner
}

// NewFactory returns the factory of the evidence connector.
func NewFactory() connector.Factory {
	f := new(factory)
	f.Factory = xconnector.NewFactory(metadata.Type, createDefaultConfig,
		xconnector.WithTracesToLogs(f.createTracesToLogs, metadata.TracesToLogsStability),
		xconnector.WithTracesToMetrics(createTracesToMetrics, metadata.TracesToMetricsStability),
		xconnector.WithTracesToProfiles(f.createTracesToProfiles, component.StabilityLevelAlpha),
		xconnector.WithTracesToTraces(createTracesToTraces, metadata.TracesToTracesStability))
	return f
}

func createDefaultConfig() component.Config {
	return &Config{
		MaxEvents: 1 << 16, SlowEvents: 20 * time.Millisecond, KeepAbove: rows.DefaultKeepAbove, Shed: true,
		Metrics: Metrics{Interval: 15 * time.Second, MaxServices: 1000},
	}
}

func createTracesToMetrics(_ context.Context, settings connector.Settings, config component.Config, next consumer.Metrics) (connector.Traces, error) {
	return &lostConnector{config: config.(*Config), logger: ratelog.Logger(settings.Logger), next: next}, nil
}

func createTracesToTraces(_ context.Context, settings connector.Settings, config component.Config, next consumer.Traces) (connector.Traces, error) {
	return &spansConnector{config: config.(*Config), logger: ratelog.Logger(settings.Logger), next: next}, nil
}

func (f *factory) createTracesToLogs(_ context.Context, settings connector.Settings, config component.Config, next consumer.Logs) (connector.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &evidenceConnector{config: config.(*Config), logger: ratelog.Logger(settings.Logger), telemetry: telemetry, next: next, owner: &f.Owner}, nil
}

func (f *factory) createTracesToProfiles(_ context.Context, settings connector.Settings, config component.Config, next xconsumer.Profiles) (connector.Traces, error) {
	return &profilesConnector{config: config.(*Config), logger: ratelog.Logger(settings.Logger), next: next, owner: &f.Owner}, nil
}
