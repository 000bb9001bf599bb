package ebpfreceiver

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"

	"github.com/underspan/underspan/internal/app/control"
	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

// NewFactory returns the factory of the ebpf receiver.
func NewFactory() receiver.Factory {
	return xreceiver.NewFactory(metadata.Type, createDefaultConfig,
		xreceiver.WithTraces(createTraces, metadata.TracesStability), xreceiver.WithMetrics(createMetrics, metadata.MetricsStability),
		xreceiver.WithLogs(createLogs, metadata.LogsStability), xreceiver.WithProfiles(createProfiles, metadata.ProfilesStability))
}

func createDefaultConfig() component.Config {
	on := Group{Enabled: true, Sampling: 1}
	return &Config{
		OverheadBudget:  0.01,
		Control:         Control{Enabled: true, Directory: control.Directory},
		Probes:          Probes{Scheduler: on, Sockets: on, TCP: on, Block: on, Memory: on, Locks: on, Syscalls: on},
		Metrics:         defaultMetrics(),
		Profiles:        defaultProfiles(),
		ReadTraceparent: true,
		BufferKiB:       8192,
		DrainInterval:   time.Second,
		Recorder:        configoptional.Default(Recorder{Window: 30 * time.Second, MaxSizeMiB: 8, Linger: 2 * time.Second, MinInterval: time.Minute, MaxFiles: 20}),
	}
}

func createTraces(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Traces) (receiver.Traces, error) {
	return join(settings, config, func(r *ebpfReceiver) { r.traces = next })
}

func createMetrics(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Metrics) (receiver.Metrics, error) {
	return join(settings, config, func(r *ebpfReceiver) { r.metrics = next })
}

func createLogs(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Logs) (receiver.Logs, error) {
	return join(settings, config, func(r *ebpfReceiver) { r.logs = next })
}

func createProfiles(_ context.Context, settings receiver.Settings, config component.Config, next xconsumer.Profiles) (xreceiver.Profiles, error) {
	return join(settings, config, func(r *ebpfReceiver) { r.profiles = next })
}
