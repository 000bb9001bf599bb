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
	"github.com/underspan/underspan/internal/graph"
	"github.com/underspan/underspan/internal/rows"
	"github.com/underspan/underspan/internal/seldom"
	"github.com/underspan/underspan/internal/sidepath"
)

const (
	upkeepInterval = time.Minute
	// longestSilence is how long a shutdown waits for a server that answers nothing.
	longestSilence = 5 * time.Second
)

// writer is the graph as one pipeline uses it.
type writer struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	graph     *graph.Graph // nil until it starts

	upkeep     sync.WaitGroup
	stopUpkeep context.CancelFunc
	// patience ends when a shutdown gives up on the server.
	patience context.Context
	giveUp   context.CancelFunc
}

func newWriter(settings exporter.Settings, config *Config) (*writer, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	w := &writer{config: config, logger: seldom.Logger(settings.Logger), telemetry: telemetry}
	w.patience, w.giveUp = context.WithCancel(context.Background())
	return w, err
}

func (w *writer) sink() sidepath.Sink {
	return sidepath.Sink{Start: w.start, Write: w.write, Refused: w.telemetry.Neo4jRefusedRows}
}

// start does not wait for the server.
func (w *writer) start(ctx context.Context, _ component.Host) (err error) {
	c := w.config
	options := graph.Options{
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
	if w.graph, err = graph.Open(options); err != nil {
		return fmt.Errorf("'endpoint': %w", err)
	}
	ctx, w.stopUpkeep = context.WithCancel(context.Background())
	w.upkeep.Go(func() { w.keepUp(ctx) })
	return nil
}

// keepUp makes the schema and applies the retention, whether or not rows come.
func (w *writer) keepUp(ctx context.Context) {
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
		case <-time.After(upkeepInterval):
		}
	}
}

// write returns no permanent error: the graph drops the rows that are at fault, and
// whatever else fails can be mended while the rest wait.
func (w *writer) write(ctx context.Context, b *rows.Batch) error {
	if w.patience.Err() != nil {
		return errors.New("the server did not answer during shutdown")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.patience, cancel)()
	b.Expire(time.Now(), cmp.Or(w.config.MaxAge, century))
	err := w.graph.Write(ctx, b)
	w.report(err)
	return err
}

func (w *writer) report(err error) {
	switch {
	case errors.Is(err, graph.ErrCredentials):
		w.logger.Error("Neo4j refused the credentials; rows wait in the queue", zap.Error(err))
	case errors.Is(err, graph.ErrNewerSchema):
		w.logger.Error("Neo4j holds a newer schema; rows wait in the queue", zap.Error(err))
	case err != nil:
		w.logger.Warn("Neo4j is not available; rows wait in the queue", zap.Error(err))
	}
}

// drain shuts the queue down, which writes what it holds for as long as the server
// keeps answering. Left to itself, it would wait out the timeout of every batch.
func (w *writer) drain(ctx context.Context, queue component.Component) error {
	defer w.giveUp()
	defer w.telemetry.Shutdown()
	if w.graph == nil {
		return queue.Shutdown(ctx)
	}
	w.stopUpkeep()
	w.upkeep.Go(func() {
		defer w.giveUp()
		for last := int64(-1); last != w.graph.Answers(); {
			last = w.graph.Answers()
			select {
			case <-time.After(longestSilence):
			case <-w.patience.Done():
				return
			case <-ctx.Done():
				return
			}
		}
	})
	err := queue.Shutdown(ctx)
	w.giveUp()
	w.upkeep.Wait()
	return errors.Join(err, w.graph.Close(ctx))
}
