// Package metrics turns what the probes add up into OTLP metrics.
//
// The kernel keeps only the sums since they were last taken, in cells keyed by an owner that stands
// for a process. This package finds each owner's service, and adds its cells to the cumulative
// series of its program. Those outlive any one process, and are held to limits on cardinality.
package metrics

import (
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/underspan/underspan/internal/host/gostats"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
)

// batchPoints keeps a batch under gRPC's default limit on a message's size.
const batchPoints = 2000

// Options say how the metrics look.
type Options struct {
	Host string
	// Explicit chooses histograms with explicit bounds, for readers that cannot take exponential
	// ones.
	Explicit bool
	// ByPID gives each long-lived process its own series.
	ByPID bool
	// MaxSeries bounds the series of each metric, over all programs.
	MaxPrograms, MaxSeries int
}

// Meter keeps the series. Only Name and Urgent are safe for concurrent use.
type Meter struct {
	source      Source
	options     Options
	seriesTable *seriesTable

	owners *lru.Cache[probe.OwnerID, *owner]
	named  *lru.Cache[process, string]
	// resolved and files are caches that last for one Gather.
	resolved map[probe.OwnerID]*resource
	files    map[uint64]string

	// The fields below are as the last Collect left them.
	collected record.Time
	attached  []time.Duration
	threads   []probe.Thread
	idleness  map[record.TID]idleness
	layouts   *lru.Cache[probe.Binary, *gostats.Layout]
	heaps     map[image]heapCounts
	cpus      cpus
}

func cache[K comparable, V any](size int) *lru.Cache[K, V] {
	c, _ := lru.New[K, V](size) // fails only for a size under 1
	return c
}

// New returns a meter whose sums begin now.
func New(source Source, options Options, now time.Time) *Meter {
	m := &Meter{
		source: source, options: options, seriesTable: newSeriesTable(options.MaxPrograms, options.MaxSeries, now),
		owners: cache[probe.OwnerID, *owner](maxOwners), named: cache[process, string](maxOwners),
		resolved: map[probe.OwnerID]*resource{}, files: map[uint64]string{},
		layouts: cache[probe.Binary, *gostats.Layout](maxBinaries), heaps: map[image]heapCounts{},
		cpus: cpus{proc: "/proc", sys: "/sys"},
	}
	m.collected, m.attached = source.Attached()
	_ = m.cpus.measure(newSeriesTable(0, 0, now)) // only a starting point; Collect reports a failure
	return m
}

// Urgent reports whether a Gather should not wait for the next Collect.
func (m *Meter) Urgent() bool { return m.source.Urgent() }

// Gather empties the kernel's table into the series.
func (m *Meter) Gather(now time.Time) error {
	m.seriesTable.now = now
	clear(m.resolved)
	clear(m.files)
	lost, err := m.source.Take(m.addCell)
	m.seriesTable.add(m.seriesTable.node, uncounted, labels{}, lost)
	return err
}

// Collect gathers, and returns every series in one or more batches. An error means that some series
// are missing.
func (m *Meter) Collect(now time.Time) (batches []pmetric.Metrics, err error) {
	m.seriesTable.now, m.threads = now, m.threads[:0]
	last := m.collected
	m.measureCoverage()
	err = m.source.Census(func(t probe.Thread) { m.threads = append(m.threads, t) })
	for i, t := range m.threads {
		if i == 0 || t.Owner != m.threads[i-1].Owner {
			m.notePresent(t.Owner, m.collected)
		}
	}
	err = errors.Join(err, m.Gather(now), m.measureGo(m.threads, m.collected), m.cpus.measure(m.seriesTable))
	m.measurePools(m.threads, last, m.collected)

	points := 0
	m.seriesTable.collect(func(a *resource) {
		if len(a.series) == 0 {
			return
		}
		points += len(a.series)
		if points > batchPoints || batches == nil {
			batches, points = append(batches, pmetric.NewMetrics()), len(a.series)
		}
		m.write(batches[len(batches)-1].ResourceMetrics().AppendEmpty(), a)
	})
	return batches, err
}

func (m *Meter) measureCoverage() {
	now, attached := m.source.Attached()
	for i, g := range probe.Groups {
		gained := attached[i] - m.attached[i]
		m.seriesTable.add(m.seriesTable.node, probeTime, labels{g.Name}, uint64(gained))
		m.seriesTable.measure(m.seriesTable.node, coverage, labels{g.Name}, min(1, float64(gained)/float64(max(1, now.Sub(m.collected)))))
	}
	m.collected, m.attached = now, attached
}
