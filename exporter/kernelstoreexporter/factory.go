package kernelstoreexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"

	"github.com/underspan/underspan/exporter/kernelstoreexporter/internal/metadata"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/storage/asyncexport"
)

type factory struct {
	exporter.Factory
	hub.Owner
}

// NewFactory returns the factory of the kernel_store exporter.
func NewFactory() exporter.Factory {
	f := new(factory)
	f.Factory = exporter.NewFactory(metadata.Type, func() component.Config { return &Config{Sending: asyncexport.DefaultConfig()} },
		exporter.WithTraces(creator(&f.Owner, asyncexport.Traces), metadata.TracesStability),
		exporter.WithLogs(creator(&f.Owner, asyncexport.Logs), metadata.LogsStability))
	return f
}

func creator[E any](
	owner *hub.Owner,
	create func(context.Context, exporter.Settings, *hub.Owner, *asyncexport.Config, asyncexport.Sink) (E, error),
) func(context.Context, exporter.Settings, component.Config) (E, error) {
	return func(ctx context.Context, settings exporter.Settings, config component.Config) (none E, _ error) {
		telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
		if err != nil {
			return none, err
		}
		c := config.(*Config)
		return create(ctx, settings, owner, &c.Sending, newSink(c.Store, telemetry))
	}
}
