package losttime

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
)

var began = time.Unix(1000, 0)

// request has an inner span with the same verdict.
func request(service string, id byte, root string, ms float64) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", service)
	spans := resource.ScopeSpans().AppendEmpty().Spans()
	for parent := range byte(2) {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{id})
		span.SetParentSpanID(pcommon.SpanID{parent})
		span.Attributes().PutStr(attr.RootCause, root)
		span.Attributes().PutDouble(attr.Impact, ms)
	}
	return traces
}

func lines(metrics pmetric.Metrics) (all []string) {
	for _, resource := range metrics.ResourceMetrics().All() {
		both := resource.ScopeMetrics().At(0).Metrics()
		for i, p := range both.At(0).Sum().DataPoints().All() {
			line := fmt.Sprint(text(resource.Resource().Attributes(), "service.name"), " ", text(p.Attributes(), attr.RootCause), " ", p.DoubleValue(), "s x", both.At(1).Sum().DataPoints().At(i).IntValue())
			if _, overflows := p.Attributes().Get("otel.metric.overflow"); overflows {
				line = "overflow" + line
			}
			for _, e := range p.Exemplars().All() {
				line += fmt.Sprint(" trace ", e.TraceID()[0])
			}
			all = append(all, line)
		}
	}
	return all
}

func TestARequestCountsOnceAndTheCostliestIsTheExemplar(t *testing.T) {
	l := NewLedger("node", 10, began)
	l.Add(request("shop", 1, "disk.sync", 250))
	l.Add(request("shop", 2, "disk.sync", 500))
	l.Add(request("shop", 3, "disk.sync", 250))
	l.Add(request("shop", 4, "sleep", math.NaN()))
	l.Add(request("shop", 5, "no cause of ours", 100))
	assert.ElementsMatch(t, []string{"shop disk.sync 1s x3 trace 2", "shop sleep 0s x1"}, lines(l.Collect(began.Add(time.Second))))
	l.Add(request("shop", 6, "sleep", 125))
	assert.ElementsMatch(t, []string{"shop disk.sync 1s x3", "shop sleep 0.125s x2 trace 6"}, lines(l.Collect(began.Add(2*time.Second))))
}

func TestServicesBeyondTheLimitShareASeriesUntilOneFallsSilent(t *testing.T) {
	l := NewLedger("node", 2, began)
	for i, name := range []string{strings.Repeat("x", 300), "a", "b", "c", "d"} {
		l.Add(request(name, byte(i), "sleep", 1000))
	}
	assert.ElementsMatch(t, []string{"a sleep 1s x1 trace 1", "b sleep 1s x1 trace 2", "overflow sleep 3s x3 trace 0"}, lines(l.Collect(began.Add(forgetAfter))))
	l.Add(request("a", 1, "sleep", 1000))
	l.Collect(began.Add(forgetAfter + time.Second))
	l.Add(request("c", 3, "sleep", 1000))
	assert.ElementsMatch(t, []string{"a sleep 2s x2", "c sleep 1s x1 trace 3"}, lines(l.Collect(began.Add(forgetAfter+2*time.Second))))
}
