package domainprocessor

import (
	"maps"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/metric/metricdata/metricdatatest"

	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/hubtest"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/processor/domainprocessor/internal/metadatatest"
)

type raw = map[string]any

var monday = time.Date(2027, 1, 4, 15, 10, 0, 0, time.UTC)

type fixture struct {
	*testing.T
	processor *domainProcessor
	telemetry *componenttest.Telemetry
	traces    ptrace.Traces
}

func newFixture(t *testing.T, yaml string) *fixture {
	config, err := load(t, yaml)
	require.NoError(t, err)
	f := &fixture{T: t, telemetry: componenttest.NewTelemetry(), traces: ptrace.NewTraces()}
	f.processor, err = newProcessor(metadatatest.NewSettings(f.telemetry), new(hub.Owner), config)
	require.NoError(t, err)
	return f
}

// add gives each span a resource of its own, which context must cross.
func (f *fixture) add(scope string, id, parent byte, name string, attributes raw) ptrace.Span {
	resource := f.traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "till")
	spans := resource.ScopeSpans().AppendEmpty()
	spans.Scope().SetName(scope)
	span := spans.Spans().AppendEmpty()
	span.SetName(name)
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{id})
	span.SetParentSpanID(pcommon.SpanID{parent})
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(monday))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(monday.Add(150 * time.Millisecond)))
	require.NoError(f, span.Attributes().FromRaw(attributes))
	return span
}

func (f *fixture) process() {
	count := f.traces.SpanCount()
	out, err := f.processor.process(f.Context(), f.traces)
	require.NoError(f, err)
	require.Equal(f, count, out.SpanCount())
	f.traces = ptrace.NewTraces()
}

func gained(span ptrace.Span) raw {
	attributes := span.Attributes().AsRaw()
	maps.DeleteFunc(attributes, func(key string, _ any) bool { return !strings.HasPrefix(key, "domain.") })
	return attributes
}

func TestAKernelWaitReadsInBusinessTerms(t *testing.T) {
	const verdict = "140 of 150 ms: waited for ledgerdb (pid 7), which waited for a file lock on /x, held by backup (pid 9), which was in fsync"
	const description = "ledger write of settlement 4821, triggered by payment 98721"
	f := newFixture(t, "presets: [payments]")
	fsync := f.add(attr.Scope, 6, 5, "disk.sync fsync", nil)
	f.add(attr.Scope, 5, 4, "lock.file flock", nil)
	f.add(attr.Scope, 4, 3, "net.peer", nil)
	write := f.add("app", 3, 2, "write ledger", raw{attr.RootCause: "disk.sync", attr.Impact: 140.0, attr.Summary: verdict})
	settle := f.add("app", 2, 1, "settle", raw{"settlement.id": 4821})
	f.add("app", 1, 0, "POST /payments", raw{"payment.id": "98721"})
	other := f.add("app", 9, 0, "GET /health", nil)
	f.process()

	context := raw{
		"domain.event": "ledger_write", "domain.id": "4821", "domain.description": description,
		"domain.trigger.event": "payment", "domain.trigger.id": "98721",
	}
	with := func(more raw) raw { maps.Copy(more, context); return more }
	assert.Equal(t, with(raw{"domain.inherited": true}), gained(fsync))
	assert.Equal(t, with(raw{
		"domain.deadline_ms": 100.0, "domain.missed": true, "domain.miss.kind": "deadline", "domain.miss.by_ms": 50.0,
		"domain.miss.root_cause": "disk.sync", "domain.miss.explained": true,
		"domain.summary": description + ", missed its 100 ms deadline by 50 ms because it spent " + verdict,
	}), gained(write))
	assert.Subset(t, gained(settle), raw{"domain.window": "settlement_day", "domain.window.close": "2027-01-04T18:00:00+01:00", "domain.missed": false})
	assert.Empty(t, gained(other))

	var points []metricdata.DataPoint[int64]
	for event, miss := range map[string]string{"payment": "none", "settlement": "none", "ledger_write": "deadline"} {
		points = append(points, metricdata.DataPoint[int64]{Value: 1, Attributes: attribute.NewSet(attribute.String("event", event), attribute.String("miss", miss))})
	}
	metadatatest.AssertEqualDomainEvents(t, f.telemetry, points, metricdatatest.IgnoreTimestamp())
}

func TestThePaymentsPreset(t *testing.T) {
	f := newFixture(t, "presets: [payments]")
	for name, event := range map[string]any{
		"POST /v1/payments": "payment", "pay.v1.Payments/CreatePayment": "payment", "ledger.write": "ledger_write",
		"settlement.cutoff": "settlement_boundary", "SettleTrade": "settlement", "submit clearing": "clearing",
		"POST /orders": "order_entry", "DELETE /api/orders/{id}": "order_cancel", "orderbook.match": "order_match",
		"publish order book": "order_book_update",
		"GET /payments":      nil, "GET /settlement": nil, "GET /payment": nil, "SELECT payment": nil, "clear cache": nil, "": nil,
	} {
		span := f.add("app", 1, 0, name, raw{"payment.id": 1})
		f.process()
		assert.Equal(t, event, gained(span)["domain.event"], name)
	}
}

func TestRulesOverrideAndAdd(t *testing.T) {
	f := newFixture(t, `
presets: [payments]
events:
  - {name: settlement, deadline: 0s}
  - {name: order_entry, window: "", description: "bid {order.id}"}
  - {name: payment, disabled: true}
  - {name: refund, match: [{span: settle, attributes: {service.name: till, refund: "true"}}]}
windows:
  settlement_day: {time_zone: UTC, open: 09:00, close: 17:00, except: [2027-01-04, "2027-01-03"]}`)
	settle, order := f.add("app", 1, 0, "settle", raw{"payment.id": 1}), f.add("app", 2, 0, "place order", raw{"order.id": "007"})
	payment, refund := f.add("app", 3, 0, "POST /payments", nil), f.add("app", 4, 0, "settle", raw{"refund": true})
	f.process()
	assert.Equal(t, raw{
		"domain.event": "settlement", "domain.description": "settlement", "domain.window": "settlement_day",
		"domain.window.close": "2027-01-02T17:00:00Z", "domain.missed": true, "domain.miss.kind": "late_start",
		"domain.miss.by_ms": 166_200_150.0, "domain.miss.root_cause": "unknown", "domain.miss.explained": false,
		"domain.summary": "settlement began 46h10m0s after window settlement_day closed",
	}, gained(settle))
	assert.Subset(t, gained(order), raw{"domain.description": "bid 007", "domain.deadline_ms": 10.0})
	assert.NotContains(t, gained(order), "domain.window")
	assert.Empty(t, gained(payment))
	assert.Equal(t, raw{"domain.event": "refund", "domain.description": "refund"}, gained(refund))
}

func TestNothingIsReplaced(t *testing.T) {
	f := newFixture(t, "presets: [payments]")
	own := f.add("app", 1, 0, "payment", raw{"payment.id": 1, "domain.id": "example.org"})
	relayed := f.add("app", 2, 0, "payment", raw{"payment.id": 1, "domain.event": "sale"})
	f.process()
	assert.Subset(t, gained(own), raw{"domain.id": "example.org", "domain.description": "payment 1"})
	assert.Equal(t, raw{"domain.event": "sale"}, gained(relayed))
}

func TestOddVerdictsAndTimes(t *testing.T) {
	f := newFixture(t, "presets: [payments]")
	for impact, explained := range map[any]bool{60: true, "60": false, math.NaN(): false, math.Inf(1): false, -60.0: false} {
		span := f.add("app", 1, 0, "write ledger", raw{attr.RootCause: "sleep", attr.Impact: impact})
		f.process()
		assert.Equal(t, explained, gained(span)["domain.miss.explained"], impact)
	}
	for _, end := range []pcommon.Timestamp{0, 1, math.MaxUint64} {
		span := f.add("app", 1, 0, "settle", nil)
		span.SetEndTimestamp(end)
		f.process()
		assert.Equal(t, "settlement", gained(span)["domain.event"])
		assert.NotContains(t, gained(span), "domain.missed")
	}
}

func TestLinksReachEarlierBatchesFromManyClients(t *testing.T) {
	f := newFixture(t, "presets: [payments]")
	f.add("app", 1, 0, "payment", raw{"payment.id": 5})
	f.process()
	var clients sync.WaitGroup
	for n := range byte(8) {
		client := &fixture{T: t, processor: f.processor, traces: ptrace.NewTraces()}
		span := client.add("app", n+1, 0, "settle", nil)
		span.SetTraceID(pcommon.TraceID{2})
		link := span.Links().AppendEmpty()
		link.SetTraceID(pcommon.TraceID{1})
		link.SetSpanID(pcommon.SpanID{1})
		clients.Go(func() {
			client.process()
			assert.Equal(t, "settlement, triggered by payment 5", gained(span)["domain.description"])
		})
	}
	clients.Wait()
}

func TestARunningProcessorSaysWhichSpansAreLate(t *testing.T) {
	f := newFixture(t, `events:
- {name: quick, match: [{span: pay, attributes: {service.name: till, express: "true"}}], deadline: 10ms}
- {name: payment, match: [{span: pay}], deadline: 1s}`)
	f.add("", 1, 0, "pay", raw{"express": true})
	f.add("", 2, 0, "pay", nil)
	f.add("", 3, 0, "list", raw{"express": true})
	host := hubtest.NewHost(t)
	late := func() (list []bool) {
		for _, resource := range f.traces.ResourceSpans().All() {
			list = append(list, host.IsLate(resource.Resource(), resource.ScopeSpans().At(0).Spans().At(0)))
		}
		return list
	}
	require.NoError(t, f.processor.start(t.Context(), host))
	assert.Equal(t, []bool{true, false, false}, late())
	require.NoError(t, f.processor.shutdown(t.Context()))
	assert.Equal(t, []bool{false, false, false}, late())
}
