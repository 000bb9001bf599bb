//go:build full

package flavours

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// perBatch is the number of spans, metrics or records in a batch. The first is called "noise".
const perBatch = 20

// telemetry makes seeded batches, with every kind of value and of metric.
type telemetry struct{ *rand.Rand }

func (r telemetry) name(i int) string {
	if i == 0 {
		return "noise"
	}
	return fmt.Sprint("item.", r.IntN(1000))
}

func (r telemetry) time() pcommon.Timestamp { return pcommon.Timestamp(17e17 + r.Int64N(1e15)) }

func (r telemetry) id() (id [16]byte) {
	binary.LittleEndian.PutUint64(id[:], r.Uint64())
	binary.LittleEndian.PutUint64(id[8:], r.Uint64())
	return id
}

func (r telemetry) spanID() pcommon.SpanID {
	id := r.id()
	return pcommon.SpanID(id[:8])
}

func (r telemetry) fill(attributes pcommon.Map) {
	attributes.PutStr("text", []string{"", "plain", "naïve\r\n語"}[r.IntN(3)])
	attributes.PutStr("secret", fmt.Sprint(r.Uint32()))
	attributes.PutInt("int", int64(r.Uint64()))
	attributes.PutDouble("double", []float64{r.NormFloat64(), math.Inf(1), 0}[r.IntN(3)])
	attributes.PutBool("bool", r.IntN(2) == 0)
	attributes.PutEmptyBytes("bytes").Append(0, 255, byte(r.Uint32()))
	attributes.PutEmptySlice("list").AppendEmpty().SetEmptyMap().PutEmpty("nothing")
}

func (r telemetry) traces() ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	r.fill(resource.Resource().Attributes())
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName("shop")
	for i := range perBatch {
		span := scope.Spans().AppendEmpty()
		span.SetName(r.name(i))
		span.SetTraceID(r.id())
		span.SetSpanID(r.spanID())
		span.SetParentSpanID(r.spanID())
		span.SetKind(ptrace.SpanKind(r.IntN(6)))
		span.SetStartTimestamp(r.time())
		span.SetEndTimestamp(r.time()) // half of them end before they start
		span.TraceState().FromRaw("shop=1")
		span.Status().SetCode(ptrace.StatusCode(r.IntN(3)))
		r.fill(span.Attributes())
		r.fill(span.Events().AppendEmpty().Attributes())
		span.Links().AppendEmpty().SetTraceID(r.id())
	}
	return traces
}

func (r telemetry) metrics() pmetric.Metrics {
	metrics := pmetric.NewMetrics()
	resource := metrics.ResourceMetrics().AppendEmpty()
	r.fill(resource.Resource().Attributes())
	list := resource.ScopeMetrics().AppendEmpty().Metrics()
	for i := range perBatch {
		metric := list.AppendEmpty()
		metric.SetName(r.name(i))
		var point interface {
			Attributes() pcommon.Map
			SetTimestamp(pcommon.Timestamp)
		}
		switch i % 5 {
		case 0:
			p := metric.SetEmptyGauge().DataPoints().AppendEmpty()
			p.SetDoubleValue(r.Float64())
			point = p
		case 1:
			p := metric.SetEmptySum().DataPoints().AppendEmpty()
			p.SetIntValue(r.Int64())
			p.Exemplars().AppendEmpty().SetTraceID(r.id())
			point = p
		case 2:
			p := metric.SetEmptyHistogram().DataPoints().AppendEmpty()
			p.ExplicitBounds().Append(r.Float64())
			p.BucketCounts().Append(r.Uint64(), r.Uint64())
			point = p
		case 3:
			p := metric.SetEmptyExponentialHistogram().DataPoints().AppendEmpty()
			p.Positive().BucketCounts().Append(r.Uint64())
			point = p
		default:
			p := metric.SetEmptySummary().DataPoints().AppendEmpty()
			p.QuantileValues().AppendEmpty().SetValue(r.Float64())
			point = p
		}
		point.SetTimestamp(r.time())
		r.fill(point.Attributes())
	}
	return metrics
}

func (r telemetry) logs() plog.Logs {
	logs := plog.NewLogs()
	resource := logs.ResourceLogs().AppendEmpty()
	r.fill(resource.Resource().Attributes())
	records := resource.ScopeLogs().AppendEmpty().LogRecords()
	for i := range perBatch {
		record := records.AppendEmpty()
		record.Body().SetStr(r.name(i))
		record.SetTimestamp(r.time())
		record.SetTraceID(r.id())
		record.SetSeverityNumber(plog.SeverityNumber(r.IntN(25)))
		r.fill(record.Attributes())
	}
	return logs
}
