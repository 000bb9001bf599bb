package ebpfreceiver

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"

	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/kernel/rings"
	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

type factory struct {
	xreceiver.Factory
	hub.Owner
	// expectedProgram is "" outside `underspan run`.
	expectedProgram string

	mu        sync.Mutex
	instances map[*Config]*shared
}

// NewFactory returns the factory of the ebpf receiver.
func NewFactory() receiver.Factory {
	f := &factory{instances: map[*Config]*shared{}}
	f.Factory = xreceiver.NewFactory(metadata.Type, createDefaultConfig,
		xreceiver.WithTraces(f.createTraces, metadata.TracesStability), xreceiver.WithMetrics(f.createMetrics, metadata.MetricsStability),
		xreceiver.WithLogs(f.createLogs, metadata.LogsStability), xreceiver.WithProfiles(f.createProfiles, metadata.ProfilesStability))
	return f
}

var _ hub.ReceiverFactory = (*factory)(nil)

// ExpectProgram implements hub.ReceiverFactory.
func (f *factory) ExpectProgram(path string) { f.expectedProgram = path }

func createDefaultConfig() component.Config {
	on := Group{Enabled: true, Sampling: 1}
	return &Config{
		OverheadBudget:  0.01,
		Control:         Control{Enabled: true, Directory: control.Directory},
		Probes:          Probes{Scheduler: on, Sockets: on, TCP: on, Block: on, Memory: on, Locks: on, Syscalls: on},
		Metrics:         defaultMetrics(),
		Profiles:        defaultProfiles(),
		ReadTraceparent: true,
		BufferKiB:       rings.DefaultBytes(rings.OnlineCPUs()) >> 10,
		DrainInterval:   time.Second,
		Recorder:        configoptional.Default(Recorder{Window: 30 * time.Second, MaxSizeMiB: 8, Linger: 2 * time.Second, MinInterval: time.Minute, MaxFiles: 20}),
	}
}

func (f *factory) createTraces(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Traces) (receiver.Traces, error) {
	return f.addSignal(settings, config, func(r *ebpfReceiver) { r.traces = next })
}

func (f *factory) createMetrics(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Metrics) (receiver.Metrics, error) {
	return f.addSignal(settings, config, func(r *ebpfReceiver) { r.metrics = next })
}

func (f *factory) createLogs(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Logs) (receiver.Logs, error) {
	return f.addSignal(settings, config, func(r *ebpfReceiver) { r.logs = next })
}

func (f *factory) createProfiles(_ context.Context, settings receiver.Settings, config component.Config, next xconsumer.Profiles) (xreceiver.Profiles, error) {
	return f.addSignal(settings, config, func(r *ebpfReceiver) { r.profiles = next })
}
