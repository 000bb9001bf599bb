package ebpfreceiver

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/underspan/underspan/internal/control"
	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

// NewFactory returns the factory of the ebpf receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, createDefaultConfig,
		receiver.WithTraces(createTraces, metadata.TracesStability), receiver.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	on := Group{Enabled: true, Sampling: 1}
	return &Config{
		OverheadBudget:  0.01,
		Control:         Control{Enabled: true, Directory: control.Directory},
		Probes:          Probes{Scheduler: on, Sockets: on, TCP: on, Block: on, Memory: on, Locks: on, Syscalls: on},
		ReadTraceparent: true,
		BufferKiB:       8192,
		DrainInterval:   time.Second,
		Recorder:        configoptional.Default(Recorder{Window: 30 * time.Second, MaxSizeMiB: 8, Linger: 2 * time.Second, MinInterval: time.Minute, MaxFiles: 20}),
	}
}

func createLogs(_ context.Context, _ receiver.Settings, config component.Config, next consumer.Logs) (receiver.Logs, error) {
	logsPipelines.Store(config, next)
	return recordingsReceiver{}, nil
}

func createTraces(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Traces) (receiver.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &ebpfReceiver{
		id: settings.ID.String(), config: config.(*Config), logger: settings.Logger, telemetry: telemetry, next: next,
		flush: make(chan struct{}, 1),
	}, nil
}
