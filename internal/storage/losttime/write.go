package losttime

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
)

func appendSum(scope pmetric.ScopeMetrics, name, unit, description string) pmetric.NumberDataPointSlice {
	m := scope.Metrics().AppendEmpty()
	m.SetName(name)
	m.SetUnit(unit)
	m.SetDescription(description)
	sum := m.SetEmptySum()
	sum.SetIsMonotonic(true)
	sum.SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	return sum.DataPoints()
}

// write gives each exemplar out once. The caller holds mu.
func (l *Ledger) write(out pmetric.ResourceMetrics, who service, a *account) {
	// Each collector sums its own spans, so it is the instance that keeps the series apart.
	for key, value := range map[string]string{"service.namespace": who.namespace, "service.name": who.name, "service.instance.id": l.host, "host.name": l.host} {
		if value != "" {
			out.Resource().Attributes().PutStr(key, value)
		}
	}
	scope := out.ScopeMetrics().AppendEmpty()
	scope.Scope().SetName(attr.EventScope)
	seconds := appendSum(scope, TimeLost, "s", "The time that a root cause has cost the requests of a service.")
	spans := appendSum(scope, Verdicts, "{span}", "The requests of a service that have had this root cause.")
	for c := range a.totals {
		t := &a.totals[c]
		if t.spans == 0 {
			continue
		}
		time, count := seconds.AppendEmpty(), spans.AppendEmpty()
		time.SetDoubleValue(t.seconds)
		count.SetIntValue(t.spans)
		for _, point := range []pmetric.NumberDataPoint{time, count} {
			point.SetStartTimestamp(pcommon.NewTimestampFromTime(a.opened))
			point.SetTimestamp(pcommon.NewTimestampFromTime(l.collected))
			point.Attributes().PutStr(attr.RootCause, cause.Cause(c).String())
			if who == (service{}) {
				point.Attributes().PutBool("otel.metric.overflow", true)
			}
		}
		if t.costliest.seconds > 0 {
			e := time.Exemplars().AppendEmpty()
			e.SetDoubleValue(t.costliest.seconds)
			e.SetTraceID(t.costliest.trace)
			e.SetSpanID(t.costliest.span)
			e.SetTimestamp(t.costliest.ended)
			t.costliest = exemplar{}
		}
	}
}
