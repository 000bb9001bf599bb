package kernelstoreexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/exporter/kernelstoreexporter/internal/metadata"
	"github.com/underspan/underspan/internal/storage/asyncexport"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/storehost"
)

func newSink(id *component.ID, telemetry *metadata.TelemetryBuilder) asyncexport.Sink {
	var holder storehost.Holder
	return asyncexport.Sink{
		Start: func(_ context.Context, host component.Host) (err error) {
			holder, err = storehost.Find(host, id)
			return err
		},
		Shutdown: func(context.Context) error {
			telemetry.Shutdown()
			return nil
		},
		Write:   func(ctx context.Context, b *rows.Batch) error { return holder.Store().Write(ctx, b) },
		Refused: telemetry.KernelStoreRefusedRows,
		// Watchers wait neither for a batch nor for a database that is down.
		Watched: func() bool { return holder.Feed().Watched() },
		Arrived: func(traces ptrace.Traces) { holder.Feed().Publish(rows.FromTraces(traces).Spans) },
	}
}
