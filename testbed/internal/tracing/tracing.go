// Package tracing sets up the OpenTelemetry SDK with its defaults, so that the
// collector learns no more from a sample service than from a real one.
package tracing

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Main is the main function of a traced program. It calls run with a context that SIGTERM or an
// interrupt cancels, and then flushes the spans. It exits with status 1 on any error.
func Main(run func(context.Context) error) {
	if err := traced(run); err != nil {
		log.Fatal(err)
	}
}

// Serve is [Main] for a server. It gives run the address in the environment variable ADDR.
func Serve(run func(ctx context.Context, addr string) error) {
	addr := os.Getenv("ADDR")
	if addr == "" {
		log.Fatal("set ADDR to a host:port on loopback")
	}
	Main(func(ctx context.Context) error { return run(ctx, addr) })
}

func traced(run func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	shutdown, err := Start(ctx)
	if err != nil {
		return err
	}
	if err := run(ctx); err != nil {
		return err
	}
	return shutdown(context.Background())
}

// Start installs the global tracer provider and propagator. The function it
// returns flushes the remaining spans and stops the provider.
func Start(ctx context.Context) (shutdown func(context.Context) error, err error) {
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, fmt.Errorf("create the OTLP exporter: %w", err)
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(exporter),
		sdktrace.WithResource(resource.Default()),
	)
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return provider.Shutdown, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}
