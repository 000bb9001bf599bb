package evidenceconnector

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/consumer"

	"github.com/underspan/underspan/connector/evidenceconnector/internal/metadata"
)

// NewFactory returns the factory of the evidence connector.
func NewFactory() connector.Factory {
	return connector.NewFactory(metadata.Type, createDefaultConfig, connector.WithTracesToLogs(createTracesToLogs, metadata.TracesToLogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{MaxEvents: 1 << 16, SlowEvents: 20 * time.Millisecond}
}

func createTracesToLogs(_ context.Context, settings connector.Settings, config component.Config, next consumer.Logs) (connector.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &evidenceConnector{config: config.(*Config), logger: settings.Logger, telemetry: telemetry, next: next}, nil
}
