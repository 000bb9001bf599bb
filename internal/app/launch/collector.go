package launch

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/present/terminal"
)

// collector is an OpenTelemetry Collector that runs in this process.
type collector struct {
	overlay
	service *otelcol.Collector
	ended   chan error
}

// startCollector returns once the probes are attached and the ports are open.
func startCollector(settings otelcol.CollectorSettings, o Options, slowest *terminal.Slowest) (c *collector, err error) {
	// Another program may take a free port before the receiver does.
	for range 3 {
		if c, err = tryCollector(settings, o, slowest); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return c, err
}

func tryCollector(settings otelcol.CollectorSettings, o Options, slowest *terminal.Slowest) (*collector, error) {
	c := &collector{overlay: overlay{out: o.Out, store: o.Store}, ended: make(chan error, 1)}
	if err := freeAddresses(&c.grpc, &c.http); err != nil {
		return nil, err
	}
	resolver := &settings.ConfigProviderSettings.ResolverSettings
	resolver.URIs, resolver.DefaultScheme = slices.Concat([]string{"yaml:{}"}, o.Configs), "env"
	resolver.ConverterFactories = slices.Concat([]confmap.ConverterFactory{
		confmap.NewConverterFactory(func(confmap.ConverterSettings) confmap.Converter { return &c.overlay }),
	}, resolver.ConverterFactories)
	program, _ := exec.LookPath(o.Command[0]) // Run has checked it
	stock := settings.Factories
	settings.Factories = func() (otelcol.Factories, error) {
		factories, err := stock()
		if err != nil {
			return factories, err
		}
		summary := summaryFactory(slowest)
		factories.Exporters[summary.Type()] = summary
		for _, factory := range factories.Receivers {
			if ebpf, ok := factory.(hub.ReceiverFactory); ok {
				ebpf.ExpectProgram(program)
			}
		}
		return factories, nil
	}
	settings.DisableGracefulShutdown = true // signals are the program's

	var err error
	if c.service, err = otelcol.NewCollector(settings); err != nil {
		return nil, err
	}
	go func() { c.ended <- c.service.Run(context.Background()) }()
	for c.service.GetState() != otelcol.StateRunning {
		select {
		case err := <-c.ended:
			return nil, err
		case <-time.After(2 * time.Millisecond):
		}
	}
	return c, nil
}

// stop returns when every span has left through the exporters.
func (c *collector) stop() error {
	c.service.Shutdown()
	return <-c.ended
}

func freeAddresses(addresses ...*string) error {
	for _, address := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close() // all stay open until the end, so that the ports differ
		*address = listener.Addr().String()
	}
	return nil
}

func summaryFactory(slowest *terminal.Slowest) exporter.Factory {
	create := func(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Traces, error) {
		return exporterhelper.NewTraces(ctx, settings, config, func(_ context.Context, traces ptrace.Traces) error {
			slowest.Add(traces)
			return nil
		}, exporterhelper.WithCapabilities(consumer.Capabilities{}))
	}
	return exporter.NewFactory(component.MustNewType(summaryID), func() component.Config { return &struct{}{} },
		exporter.WithTraces(create, component.StabilityLevelAlpha))
}
