// Package sidepath makes exporters to databases, which stand beside the path to a
// tracing back end and must never hold it up.
//
// A stock exporter whose queue is full returns an error. The receiver passes that to
// the client, which sends its spans again, and every other exporter has them twice.
// These drop what does not fit, and the stock metrics count it.
package sidepath

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/rows"
	"github.com/underspan/underspan/internal/seldom"
)

// Sink is a database, as one pipeline uses it.
type Sink struct {
	Start    component.StartFunc
	Shutdown component.ShutdownFunc
	// Write may be called concurrently. It is called again with the same rows unless
	// it returns nil or a permanent error. It counts the rows that it leaves out in the batch.
	Write func(context.Context, *rows.Batch) error
	// Refused counts those rows, by reason.
	Refused metric.Int64Counter
	// Answers, if set, grows while the database answers, for one whose writes take long.
	Answers func() int64
	// Arrived, if set, sees the spans that are kept before they are queued.
	Arrived func(ptrace.Traces)
}

type path struct {
	Sink
	config *Config
	logger *zap.Logger
	// patience ends when a shutdown gives up on the database.
	patience context.Context
	giveUp   context.CancelFunc
	written  atomic.Int64
}

func newPath(settings exporter.Settings, config *Config, sink Sink) *path {
	p := &path{Sink: sink, config: config, logger: seldom.Logger(settings.Logger)}
	p.patience, p.giveUp = context.WithCancel(context.Background())
	return p
}

func (p *path) options() []exporterhelper.Option {
	return []exporterhelper.Option{
		exporterhelper.WithStart(p.Start),
		exporterhelper.WithTimeout(p.config.Timeout), exporterhelper.WithQueue(p.config.Queue), exporterhelper.WithRetry(p.config.Retry),
	}
}

func (p *path) write(ctx context.Context, b *rows.Batch) error {
	if p.patience.Err() != nil {
		return errGivenUp
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.patience, cancel)()
	if err := p.Write(ctx, b); err != nil {
		return err
	}
	p.written.Add(1)
	for reason, n := range b.Refused {
		p.Refused.Add(ctx, int64(n), metric.WithAttributes(attribute.String("reason", reason)))
		p.logger.Warn("Some rows were left out: "+reason, zap.Int("rows", n), zap.Error(b.Rejection))
	}
	return nil
}

func (p *path) queued(err error) error {
	if err == nil || p.config.holdsBack() {
		return err
	}
	p.logger.Warn("The queue took no more, so rows are lost; the other exporters still get them", zap.Error(err))
	return nil
}

// Traces returns an exporter of explained spans and their causal graphs.
func Traces(ctx context.Context, settings exporter.Settings, config *Config, sink Sink) (exporter.Traces, error) {
	p := newPath(settings, config, sink)
	queue, err := exporterhelper.NewTraces(ctx, settings, config, func(ctx context.Context, traces ptrace.Traces) error {
		return p.write(ctx, rows.FromTraces(traces))
	}, p.options()...)
	return tracesPath{queue, p, &rows.Hosts{}}, err
}

type tracesPath struct {
	exporter.Traces
	path  *path
	hosts *rows.Hosts
}

// Capabilities spares the pipeline a copy of every span: the batcher changes only those that are kept.
func (tracesPath) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (t tracesPath) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	if traces = rows.Worthwhile(traces, t.path.config.KeepAbove); traces.ResourceSpans().Len() == 0 {
		return nil
	}
	t.hosts.Fill(traces)
	if t.path.Arrived != nil {
		t.path.Arrived(traces)
	}
	return t.path.queued(t.Traces.ConsumeTraces(ctx, traces))
}

// Logs returns an exporter of kernel events.
func Logs(ctx context.Context, settings exporter.Settings, config *Config, sink Sink) (exporter.Logs, error) {
	p := newPath(settings, config, sink)
	queue, err := exporterhelper.NewLogs(ctx, settings, config, func(ctx context.Context, logs plog.Logs) error {
		return p.write(ctx, rows.FromLogs(logs))
	}, p.options()...)
	return logsPath{queue, p}, err
}

type logsPath struct {
	exporter.Logs
	path *path
}

func (l logsPath) ConsumeLogs(ctx context.Context, logs plog.Logs) error {
	return l.path.queued(l.Logs.ConsumeLogs(ctx, logs))
}
