package ebpfreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/receiver"

	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

// shared is the one receiver of a configuration, with one set of probes, although the Collector asks for a
// receiver for each signal. It starts with the last of its signals, when every pipeline is ready, and stops with the first.
type shared struct {
	*ebpfReceiver
	factory   *factory
	unstarted int
	stopped   bool
}

// addSignal returns the receiver of a configuration, after connect has given it one more signal's consumer.
func (f *factory) addSignal(settings receiver.Settings, config component.Config, connect func(*ebpfReceiver)) (component.Component, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := config.(*Config)
	s := f.instances[c]
	if s == nil {
		telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
		if err != nil {
			return nil, err
		}
		s = &shared{factory: f, ebpfReceiver: &ebpfReceiver{
			id: settings.ID.String(), config: c, logger: settings.Logger, telemetry: telemetry, flush: make(chan struct{}, 1),
			expectedProgram: f.expectedProgram,
		}}
		s.sending, s.cancelSending = context.WithCancel(context.Background())
		f.instances[c] = s
	}
	s.unstarted++
	connect(s.ebpfReceiver)
	return s, nil
}

func (s *shared) Start(_ context.Context, host component.Host) error {
	s.status.hosts = append(s.status.hosts, host)
	s.unstarted--
	if s.unstarted > 0 {
		return nil
	}
	s.hub = s.factory.Join(host)
	if err := s.start(); err != nil {
		return err
	}
	return s.dropCapabilities()
}

func (s *shared) Shutdown(ctx context.Context) error {
	if s.stopped {
		return nil
	}
	s.stopped = true
	defer s.hub.Leave()
	s.factory.mu.Lock()
	delete(s.factory.instances, s.config)
	s.factory.mu.Unlock()
	return s.shutdown(ctx)
}
