package prometheus

import (
	"context"
	"errors"
	"log"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
	"go.opentelemetry.io/otel"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/connector/evidenceconnector"
	"github.com/underspan/underspan/extension/senderextension"
	"github.com/underspan/underspan/internal/app/cli"
	"github.com/underspan/underspan/processor/causalprocessor"
	"github.com/underspan/underspan/receiver/ebpfreceiver"
	"github.com/underspan/underspan/testbed/internal/tracing"
)

// This binary is also a collector with the stock exporter, which the core flavour lacks, and a service.
func TestMain(m *testing.M) {
	switch os.Getenv("UNDERSPAN_ROLE") {
	case "collector":
		os.Exit(cli.Main("underspan", components))
	case "service":
		log.Fatal(serve())
	}
	m.Run()
}

func components() (otelcol.Factories, error) {
	f := otelcol.Factories{Telemetry: otelconftelemetry.NewFactory()}
	var errs [5]error
	f.Receivers, errs[0] = otelcol.MakeFactoryMap[receiver.Factory](otlpreceiver.NewFactory(), ebpfreceiver.NewFactory())
	f.Processors, errs[1] = otelcol.MakeFactoryMap[processor.Factory](causalprocessor.NewFactory())
	f.Connectors, errs[2] = otelcol.MakeFactoryMap[connector.Factory](evidenceconnector.NewFactory())
	f.Exporters, errs[3] = otelcol.MakeFactoryMap[exporter.Factory](prometheusexporter.NewFactory())
	f.Extensions, errs[4] = otelcol.MakeFactoryMap[extension.Factory](senderextension.NewFactory())
	return f, errors.Join(errs[:]...)
}

const nap = 100 * time.Millisecond

// serve naps in each request, and then writes to a full disk. Only its spans say what it is called.
func serve() error {
	ctx := context.Background()
	_ = os.Setenv("OTEL_SERVICE_NAME", "shop") // which /proc does not show
	_, err := tracing.Start(ctx)
	full, opening := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err := errors.Join(err, opening); err != nil {
		return err
	}
	for {
		_, span := otel.Tracer("shop").Start(ctx, "checkout")
		// Go's own sleeps are other syscalls.
		_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, 0, new(unix.NsecToTimespec(int64(nap))), nil)
		span.End()
		_, _ = full.WriteString("sold")
		_, _ = unix.Mmap(-1, 0, 1, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_ANON)
		runtime.GC()
	}
}
