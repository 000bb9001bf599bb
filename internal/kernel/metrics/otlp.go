package metrics

import (
	"math"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/underspan/underspan/internal/model/attr"
)

// Explicit histograms have a bound at each power of two: from about a microsecond to a minute for
// times, and from 1 for other values.
const explicitBounds, lowestTimeBound = 27, -20

// point is what the kinds of data point share.
type point interface {
	Attributes() pcommon.Map
	SetStartTimestamp(pcommon.Timestamp)
	SetTimestamp(pcommon.Timestamp)
	SetFlags(pmetric.DataPointFlags)
}

func putText(into pcommon.Map, key, value string) {
	if value != "" {
		into.PutStr(key, value)
	}
}

func (p program) describe(into pcommon.Map) {
	putText(into, "service.name", p.service)
	putText(into, "process.executable.name", p.executable)
	putText(into, "container.id", p.container)
	if p.pid != 0 {
		into.PutInt("process.pid", int64(p.pid))
	}
}

func (m *Meter) write(out pmetric.ResourceMetrics, a *resource) {
	about := out.Resource().Attributes()
	a.describe(about)
	putText(about, "host.name", m.options.Host)
	putText(about, "service.instance.id", m.options.Host)
	scope := out.ScopeMetrics().AppendEmpty()
	scope.Scope().SetName(attr.Scope)
	begun := map[*metric]pmetric.Metric{}
	for key, s := range a.series {
		into, ok := begun[key.metric]
		if !ok {
			into = scope.Metrics().AppendEmpty()
			m.begin(into, key.metric)
			begun[key.metric] = into
		}
		p := appendPoint(into, key.metric, s)
		p.SetStartTimestamp(pcommon.NewTimestampFromTime(s.opened))
		p.SetTimestamp(pcommon.NewTimestampFromTime(m.seriesTable.now))
		// Without this flag, Prometheus would show a retired series' last value for five more
		// minutes.
		p.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(s.retired))
		attributes := p.Attributes()
		attributes.EnsureCapacity(3 + len(key.metric.keys))
		a.describe(attributes)
		if a == m.seriesTable.overflow {
			attributes.PutBool("otel.metric.overflow", true)
			continue
		}
		for i, name := range key.metric.keys {
			if name == keyCPU {
				n, _ := strconv.ParseInt(key.labels[i], 10, 64)
				attributes.PutInt(name, n)
			} else {
				putText(attributes, name, key.labels[i])
			}
		}
	}
}

func (m *Meter) begin(out pmetric.Metric, of *metric) {
	out.SetName(of.name)
	out.SetUnit(of.unit)
	out.SetDescription(of.description)
	switch {
	case of.kind == gauge:
		out.SetEmptyGauge()
	case of.kind != histogram:
		out.SetEmptySum().SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
		out.Sum().SetIsMonotonic(of.kind == counter)
	case m.options.Explicit:
		out.SetEmptyHistogram().SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	default:
		out.SetEmptyExponentialHistogram().SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	}
}

func appendPoint(out pmetric.Metric, of *metric, s *series) point {
	sum := float64(s.sum)
	if of.isTime() {
		sum /= 1e9
	}
	switch out.Type() {
	case pmetric.MetricTypeGauge:
		p := out.Gauge().DataPoints().AppendEmpty()
		p.SetDoubleValue(s.level)
		return p
	case pmetric.MetricTypeSum:
		p := out.Sum().DataPoints().AppendEmpty()
		if of.isTime() {
			p.SetDoubleValue(sum)
		} else {
			p.SetIntValue(int64(s.sum) + int64(s.level))
		}
		return p
	case pmetric.MetricTypeHistogram:
		p := out.Histogram().DataPoints().AppendEmpty()
		p.SetCount(s.count)
		p.SetSum(sum)
		writeExplicit(p, of, s)
		return p
	default:
		p := out.ExponentialHistogram().DataPoints().AppendEmpty()
		p.SetCount(s.count)
		p.SetSum(sum)
		p.SetScale(scale)
		p.SetZeroCount(s.zeroes)
		if len(s.buckets) > 0 {
			p.Positive().SetOffset(int32(index(of, s.first)))
			p.Positive().BucketCounts().FromRaw(s.buckets)
		}
		return p
	}
}

func writeExplicit(p pmetric.HistogramDataPoint, of *metric, s *series) {
	lowest := 0
	if of.isTime() {
		lowest = lowestTimeBound
	}
	var bounds [explicitBounds]float64
	for i := range bounds {
		bounds[i] = math.Ldexp(1, lowest+i)
	}
	counts := [explicitBounds + 1]uint64{s.zeroes}
	for i, n := range s.buckets {
		counts[min(max(0, index(of, s.first+i)>>scale+1-lowest), explicitBounds)] += n
	}
	p.ExplicitBounds().FromRaw(bounds[:])
	p.BucketCounts().FromRaw(counts[:])
}
