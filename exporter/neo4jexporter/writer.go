package neo4jexporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.uber.org/zap"

	"github.com/underspan/underspan/exporter/neo4jexporter/internal/metadata"
	"github.com/underspan/underspan/internal/base/ratelog"
	"github.com/underspan/underspan/internal/storage/asyncexport"
	"github.com/underspan/underspan/internal/storage/neo4j"
	"github.com/underspan/underspan/internal/storage/rows"
)

const maintenanceInterval = time.Minute

// writer is the graph as one pipeline uses it.
type writer struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	graph     *neo4j.Graph // nil until the exporter starts

	maintenance     sync.WaitGroup
	stopMaintenance context.CancelFunc
}

func newWriter(settings exporter.Settings, config *Config) (*writer, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	return &writer{config: config, logger: ratelog.Logger(settings.Logger), telemetry: telemetry}, err
}

func (w *writer) sink() asyncexport.Sink {
	return asyncexport.Sink{Start: w.start, Shutdown: w.shutdown, Write: w.write, Answers: w.answers, Refused: w.telemetry.Neo4jRefusedRows}
}

// start does not wait for the server.
func (w *writer) start(ctx context.Context, _ component.Host) (err error) {
	c := w.config
	options := neo4j.Options{
		Username: c.Username, Password: string(c.Password), Database: c.Database,
		MaxProcesses: c.MaxProcesses, MaxResources: c.MaxResources,
	}
	if options.URI, err = c.uri(); err != nil {
		return err
	}
	if c.TLS.HasValue() {
		if options.TLS, err = c.TLS.Get().LoadTLSConfig(ctx); err != nil {
			return fmt.Errorf("'tls': %w", err)
		}
	}
	if w.graph, err = neo4j.Open(options); err != nil {
		return fmt.Errorf("'endpoint': %w", err)
	}
	ctx, w.stopMaintenance = context.WithCancel(context.Background())
	w.maintenance.Go(func() { w.maintain(ctx) })
	return nil
}

// maintain makes the schema and applies the retention, whether or not rows come.
func (w *writer) maintain(ctx context.Context) {
	for ctx.Err() == nil {
		err := w.graph.Prepare(ctx)
		if err == nil && w.config.MaxAge != 0 {
			err = w.graph.Expire(ctx, time.Now().Add(-w.config.MaxAge))
		}
		if ctx.Err() == nil {
			w.report(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(maintenanceInterval):
		}
	}
}

// write returns no permanent error: the graph drops the rows that are at fault, and
// any other failure can be repaired while the remaining rows wait in the queue.
func (w *writer) write(ctx context.Context, b *rows.Batch) error {
	b.Expire(time.Now(), cmp.Or(w.config.MaxAge, century))
	err := w.graph.Write(ctx, b)
	w.report(err)
	return err
}

func (w *writer) report(err error) {
	switch {
	case errors.Is(err, neo4j.ErrCredentials):
		w.logger.Error("Neo4j refused the credentials; rows wait in the queue", zap.Error(err))
	case errors.Is(err, neo4j.ErrNewerSchema):
		w.logger.Error("Neo4j holds a newer schema; rows wait in the queue", zap.Error(err))
	case err != nil:
		w.logger.Warn("Neo4j is not available; rows wait in the queue", zap.Error(err))
	}
}

func (w *writer) answers() int64 {
	if w.graph == nil {
		return 0
	}
	return w.graph.Answers()
}

func (w *writer) shutdown(ctx context.Context) error {
	w.telemetry.Shutdown()
	if w.graph == nil {
		return nil
	}
	w.stopMaintenance()
	w.maintenance.Wait()
	return w.graph.Close(ctx)
}
