package ebpfreceiver

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/kernel/metrics"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// minGatherInterval is the least time between two extra readings of the kernel's table, which keep it from filling up.
const minGatherInterval = 500 * time.Millisecond

// meters is the feature that feeds a metrics pipeline. The counting itself is the groups' own
// work, and is shed with them.
type meters struct {
	meter       *metrics.Meter
	next        consumer.Metrics
	rateLimited *zap.Logger
	spent       atomic.Int64
	// pending passes batches to a goroutine of their own, so that a slow pipeline does not let the kernel's table fill up.
	pending                  chan []pmetric.Metrics
	tableFilling, quit, done chan struct{}
}

// fitToSignals leaves out of the probes what no pipeline reads.
func (r *ebpfReceiver) fitToSignals(o *probe.Options) {
	o.Counting, o.SlowFile = r.metrics != nil, r.config.Metrics.SlowFile
	o.NoTimeline = o.Counting && r.traces == nil && r.profiles == nil
}

// startMeters also runs without probes, to say that nothing is covered.
func (r *ebpfReceiver) startMeters() feature {
	if r.metrics == nil {
		return nil
	}
	c := r.config.Metrics
	source := metrics.NoProbes
	if r.probes != nil {
		source = r.probes.Counter()
	}
	options := metrics.Options{Host: r.source.Host, Explicit: c.Histograms == explicit, ByPID: c.ByPID, MaxPrograms: c.MaxPrograms, MaxSeries: c.MaxSeries}
	m := &meters{
		meter: metrics.New(source, options, time.Now()), next: r.metrics, rateLimited: r.rateLimited,
		pending: make(chan []pmetric.Metrics, 1), tableFilling: make(chan struct{}, 1), quit: make(chan struct{}), done: make(chan struct{}),
	}
	go m.run(c.Interval)
	go m.send(r.sending)
	return m
}

// NameService implements hub.Receiver.
func (r *ebpfReceiver) NameService(pid record.PID, started record.Time, service string) {
	if m := featureOf[*meters](r); m != nil {
		m.meter.Name(pid, started, service)
	}
}

func (m *meters) run(interval time.Duration) {
	defer close(m.pending)
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for gathered := time.Now(); ; {
		select {
		case <-m.quit:
			m.pending <- m.step(true)
			return
		case <-m.tableFilling:
			if time.Since(gathered) < minGatherInterval {
				continue
			}
			m.step(false)
		case <-tick.C:
			select {
			case m.pending <- m.step(true):
			default:
				m.rateLimited.Warn("The metrics pipeline is too slow, so an interval is left out; the next has its sums")
			}
		}
		gathered = time.Now()
	}
}

func (m *meters) step(collect bool) (batches []pmetric.Metrics) {
	var err error
	m.spent.Add(int64(cpubudget.CPUTime(func() {
		if collect {
			batches, err = m.meter.Collect(time.Now())
		} else {
			err = m.meter.Gather(time.Now())
		}
	})))
	if err != nil {
		m.rateLimited.Warn("Some metrics are missing", zap.String("reason", err.Error()))
	}
	return batches
}

func (m *meters) send(ctx context.Context) {
	defer close(m.done)
	for batches := range m.pending {
		for _, batch := range batches {
			if err := m.next.ConsumeMetrics(ctx, batch); err != nil {
				m.rateLimited.Warn("The pipeline refused some metrics", zap.Error(err))
			}
		}
	}
}

func (m *meters) Detail() timeline.Detail { return 0 }
func (m *meters) Spent() time.Duration    { return time.Duration(m.spent.Swap(0)) }

// Adjust asks for an extra reading if the kernel's table is filling up. It is a cheap moment to look: the
// collector is awake anyway, and wakes more often the busier the probes are.
func (m *meters) Adjust(_, _ timeline.Detail) error {
	if m.meter.Urgent() {
		select {
		case m.tableFilling <- struct{}{}:
		default:
		}
	}
	return nil
}

func (m *meters) Close() error {
	close(m.quit)
	<-m.done
	return nil
}
