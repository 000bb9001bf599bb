// Package asyncexport makes exporters to databases, which stand beside the path to a
// tracing back end and must never hold it up.
//
// A stock exporter whose queue is full returns an error. The receiver passes that to
// the client, which sends its spans again, and every other exporter has them twice.
// This package's exporters drop what does not fit their queue or their share of the CPUs, and count it.
package asyncexport

import (
	"context"
	"errors"
	"sync"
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

	"github.com/underspan/underspan/internal/base/ratelog"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/storage/rows"
)

// Sink is a database, as one pipeline uses it.
type Sink struct {
	Start    component.StartFunc
	Shutdown component.ShutdownFunc
	// Write may be called concurrently. It is called again with the same rows unless
	// it returns nil or a permanent error. It notes the rows that it leaves out in Batch.Refused.
	Write func(context.Context, *rows.Batch) error
	// Refused counts the rows that are left out, by reason.
	Refused metric.Int64Counter
	// Answers, if set, returns a count that grows while the database answers. Shutdown watches it in place
	// of the finished writes, for a database whose writes take long.
	Answers func() int64
	// While Watched, if set, returns true, Arrived is given the spans that are kept, before they are queued.
	Watched func() bool
	Arrived func(ptrace.Traces)
}

// asyncExporter is what the exporters of traces and of logs have in common.
type asyncExporter struct {
	Sink
	config *Config
	logger *zap.Logger
	owner  *hub.Owner
	hub    hub.Membership
	// shedder is nil until the exporter starts, and stays nil if no row may be given up for its cost.
	shedder *shedder
	// release takes the exporter out of the hub's LosslessEventExporters.
	release func()
	// writing is cancelled by giveUp, when a shutdown stops waiting for the database. That ends every write.
	writing context.Context
	giveUp  context.CancelFunc
	written atomic.Int64
}

func newExporter(settings exporter.Settings, owner *hub.Owner, config *Config, sink Sink) *asyncExporter {
	p := &asyncExporter{Sink: sink, owner: owner, config: config, logger: ratelog.Logger(settings.Logger), release: func() {}}
	p.writing, p.giveUp = context.WithCancel(context.Background())
	return p
}

// join must come before the queue starts, since a queue on disk begins to write at once.
func (p *asyncExporter) join(host component.Host) {
	p.hub = p.owner.Join(host)
	if p.config.sheds() {
		p.shedder = newShedder(p.hub.ExportBudget)
	}
}

func (p *asyncExporter) options() []exporterhelper.Option {
	return []exporterhelper.Option{
		exporterhelper.WithStart(p.Start),
		exporterhelper.WithTimeout(p.config.Timeout), exporterhelper.WithQueue(p.config.Queue), exporterhelper.WithRetry(p.config.Retry),
	}
}

// export converts and writes a number of rows.
func (p *asyncExporter) export(ctx context.Context, count int, convert func() *rows.Batch) error {
	if p.shedder == nil {
		return p.write(ctx, convert())
	}
	return p.shedder.write(count, func() error { return p.write(ctx, convert()) })
}

func (p *asyncExporter) write(ctx context.Context, b *rows.Batch) error {
	if p.writing.Err() != nil {
		return errGivenUp
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.writing, cancel)()
	if err := p.Write(ctx, b); err != nil {
		return err
	}
	p.written.Add(1)
	for reason, n := range b.Refused {
		p.count(ctx, reason, n)
		p.logger.Warn("Some rows were left out: "+reason, zap.Int("rows", n), zap.Error(b.Rejection))
	}
	return nil
}

func (p *asyncExporter) count(ctx context.Context, reason string, n int) {
	p.Refused.Add(ctx, int64(n), metric.WithAttributes(attribute.String("reason", reason)))
}

func (p *asyncExporter) shedForCPU(ctx context.Context, what string, n int) {
	if n > 0 {
		p.count(ctx, NoCPU, n)
		p.logger.Warn("Writing every row would take over a tenth of the collector's CPUs, so some "+what+" are left out; the other exporters still get them", zap.Int("rows", n))
	}
}

// queued takes the queue's answer to count rows, and returns the error that the pipeline is to see.
func (p *asyncExporter) queued(ctx context.Context, count int, err error) error {
	if err == nil || p.config.holdsBack() {
		return err
	}
	if p.shedder != nil {
		p.shedder.rejected(count, errors.Is(err, exporterhelper.ErrQueueIsFull))
	}
	p.lostToQueue(ctx, count, err)
	return nil
}

func (p *asyncExporter) lostToQueue(ctx context.Context, count int, err error) {
	p.count(ctx, QueueFull, count)
	p.logger.Warn("The queue took no more, so rows are lost; the other exporters still get them", zap.Error(err))
}

// Traces returns an exporter of explained spans and their causal graphs.
func Traces(ctx context.Context, settings exporter.Settings, owner *hub.Owner, config *Config, sink Sink) (exporter.Traces, error) {
	p := newExporter(settings, owner, config, sink)
	queue, err := exporterhelper.NewTraces(ctx, settings, config, func(ctx context.Context, traces ptrace.Traces) error {
		return p.export(ctx, traces.SpanCount(), func() *rows.Batch { return rows.FromTraces(traces) })
	}, p.options()...)
	return tracesExporter{queue, p, &rows.Hosts{}}, err
}

type tracesExporter struct {
	exporter.Traces
	base  *asyncExporter
	hosts *rows.Hosts
}

func (t tracesExporter) Start(ctx context.Context, host component.Host) error {
	t.base.join(host)
	return t.Traces.Start(ctx, host)
}

// Capabilities spares the pipeline a copy of every span: the batcher changes only the copies that are kept.
func (tracesExporter) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (t tracesExporter) ConsumeTraces(ctx context.Context, traces ptrace.Traces) (err error) {
	p, count := t.base, 0
	for range rows.WorthwhileSpans(traces, p.config.KeepAbove) {
		count++
	}
	watched := p.Watched != nil && p.Watched()
	switch {
	case count == 0:
	case p.shedder == nil:
		err = t.offer(ctx, rows.Worthwhile(traces, p.config.KeepAbove), watched)
	case p.shedder.isFull() && !watched:
		p.lostToQueue(ctx, count, exporterhelper.ErrQueueIsFull)
	default:
		p.shedder.budget.Charge(cpuCostOf(func() { // CostOf reads a file, which is too slow for every request
			chosen, admitted := p.shedder.admitTraces(traces, p.config.KeepAbove, count)
			p.shedForCPU(ctx, "spans, those with no verdict and then the least slow,", count-admitted)
			if admitted > 0 {
				err = t.offer(ctx, rows.WorthwhileOf(traces, p.config.KeepAbove, chosen), watched)
			}
		}))
	}
	return err
}

func (t tracesExporter) offer(ctx context.Context, kept ptrace.Traces, watched bool) error {
	t.hosts.Fill(kept)
	if watched {
		t.base.Arrived(kept)
	}
	count := kept.SpanCount() // counted now, since the queue takes the spans over
	return t.base.queued(ctx, count, t.Traces.ConsumeTraces(ctx, kept))
}

// Logs returns an exporter of kernel events.
func Logs(ctx context.Context, settings exporter.Settings, owner *hub.Owner, config *Config, sink Sink) (exporter.Logs, error) {
	p := newExporter(settings, owner, config.forEvents(), sink)
	queue, err := exporterhelper.NewLogs(ctx, settings, config, func(ctx context.Context, logs plog.Logs) error {
		return p.export(ctx, logs.LogRecordCount(), func() *rows.Batch { return rows.FromLogs(logs) })
	}, p.options()...)
	return logsExporter{queue, p}, err
}

type logsExporter struct {
	exporter.Logs
	base *asyncExporter
}

func (l logsExporter) Start(ctx context.Context, host component.Host) error {
	p := l.base
	p.join(host)
	if p.shedder == nil {
		p.hub.LosslessEventExporters.Add(1)
		p.release = sync.OnceFunc(func() { p.hub.LosslessEventExporters.Add(-1) })
	}
	return l.Logs.Start(ctx, host)
}

func (l logsExporter) ConsumeLogs(ctx context.Context, logs plog.Logs) error {
	p, count := l.base, logs.LogRecordCount()
	switch {
	case p.shedder == nil || count == 0:
	case rows.HasPiece(logs): // a recording is rare, and is worth nothing without one of its pieces
		p.shedder.budget.Charge(p.shedder.priceOf(count))
	case p.shedder.isFull():
		p.lostToQueue(ctx, count, exporterhelper.ErrQueueIsFull)
		return nil
	case !p.shedder.admit(exportedEvents, count):
		p.shedForCPU(ctx, "kernel events", count)
		return nil
	}
	return p.queued(ctx, count, l.Logs.ConsumeLogs(ctx, logs))
}
