package ebpfreceiver

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/governor"
	"github.com/underspan/underspan/internal/metrics"
	"github.com/underspan/underspan/internal/probe"
	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/timeline"
)

// meters is the rider that feeds a metrics pipeline. The counting itself is the groups' own
// work, and is shed with them.
type meters struct {
	meter  *metrics.Meter
	next   consumer.Metrics
	seldom *zap.Logger
	spent  atomic.Int64
	// outbox keeps a slow pipeline from letting the kernel's table fill up.
	outbox     chan []pmetric.Metrics
	quit, done chan struct{}
}

// fitToSignals leaves out of the probes what no pipeline reads.
func (r *ebpfReceiver) fitToSignals(o *probe.Options) {
	o.Counting, o.SlowFile = r.metrics != nil, r.config.Metrics.SlowFile
	o.NoTimeline = o.Counting && r.traces == nil && r.profiles == nil
}

func (r *ebpfReceiver) startMeters() rider {
	if r.metrics == nil {
		return nil
	}
	c := r.config.Metrics
	options := metrics.Options{Host: r.source.Host, Explicit: c.Histograms == explicit, ByPID: c.ByPID, MaxPrograms: c.MaxPrograms, MaxSeries: c.MaxSeries}
	m := &meters{
		meter: metrics.New(r.probes.Counter(), options, time.Now()), next: r.metrics, seldom: r.seldom,
		outbox: make(chan []pmetric.Metrics, 1), quit: make(chan struct{}), done: make(chan struct{}),
	}
	go m.run(c.Interval)
	go m.send()
	return m
}

// Named implements envelope.Namer.
func (r *ebpfReceiver) Named(pid record.PID, started record.Time, service string) {
	for _, each := range r.board.riders {
		if m, ok := each.(*meters); ok {
			m.meter.Name(pid, started, service)
		}
	}
}

func (m *meters) run(interval time.Duration) {
	defer close(m.outbox)
	steps := (interval + metrics.GatherEvery - 1) / metrics.GatherEvery
	tick, due := time.NewTicker(interval/steps), time.Now().Add(interval)
	defer tick.Stop()
	for {
		select {
		case <-m.quit:
			m.outbox <- m.step(true)
			return
		case <-tick.C:
		}
		// A tick that comes late may have swallowed others, so they are not counted.
		if time.Until(due) > interval/steps/2 {
			m.step(false)
			continue
		}
		due = due.Add((max(0, time.Since(due))/interval + 1) * interval)
		select {
		case m.outbox <- m.step(true):
		default:
			m.seldom.Warn("The metrics pipeline is too slow, so an interval is left out; the next has its sums")
		}
	}
}

func (m *meters) step(collect bool) (batches []pmetric.Metrics) {
	var err error
	m.spent.Add(int64(governor.CPUTime(func() {
		if collect {
			batches, err = m.meter.Collect(time.Now())
		} else {
			err = m.meter.Gather(time.Now())
		}
	})))
	if err != nil {
		m.seldom.Warn("Some metrics are missing", zap.String("reason", err.Error()))
	}
	return batches
}

func (m *meters) send() {
	defer close(m.done)
	for batches := range m.outbox {
		for _, batch := range batches {
			if err := m.next.ConsumeMetrics(context.Background(), batch); err != nil {
				m.seldom.Warn("The pipeline refused some metrics", zap.Error(err))
			}
		}
	}
}

func (m *meters) Detail() timeline.Detail          { return 0 }
func (m *meters) Steer(_, _ timeline.Detail) error { return nil }
func (m *meters) Spent() time.Duration             { return time.Duration(m.spent.Swap(0)) }

func (m *meters) Close() error {
	close(m.quit)
	<-m.done
	return nil
}
