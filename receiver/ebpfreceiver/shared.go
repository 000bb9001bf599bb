package ebpfreceiver

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/receiver"

	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

// The Collector makes a receiver for each signal. Those of one configuration are a
// single one, with one set of probes.
var instances = struct {
	sync.Mutex
	byConfig map[*Config]*shared
}{byConfig: map[*Config]*shared{}}

// shared starts with the last of its signals, when every pipeline is ready, and stops with the first.
type shared struct {
	*ebpfReceiver
	unstarted int
	stopped   bool
}

// join adds a signal, whose consumer connect hands over.
func join(settings receiver.Settings, config component.Config, connect func(*ebpfReceiver)) (component.Component, error) {
	instances.Lock()
	defer instances.Unlock()
	c := config.(*Config)
	s := instances.byConfig[c]
	if s == nil {
		telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
		if err != nil {
			return nil, err
		}
		s = &shared{ebpfReceiver: &ebpfReceiver{
			id: settings.ID.String(), config: c, logger: settings.Logger, telemetry: telemetry, flush: make(chan struct{}, 1),
		}}
		s.sending, s.abandon = context.WithCancel(context.Background())
		instances.byConfig[c] = s
	}
	s.unstarted++
	connect(s.ebpfReceiver)
	return s, nil
}

func (s *shared) Start(ctx context.Context, host component.Host) error {
	if s.unstarted--; s.unstarted > 0 {
		return nil
	}
	if err := s.ebpfReceiver.Start(ctx, host); err != nil {
		return err
	}
	return s.dropCapabilities()
}

func (s *shared) Shutdown(ctx context.Context) error {
	if s.stopped {
		return nil
	}
	s.stopped = true
	instances.Lock()
	delete(instances.byConfig, s.config)
	instances.Unlock()
	return s.ebpfReceiver.Shutdown(ctx)
}
