package differential

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Batching says which component merges the requests before they reach the back end. That component flushes only
// when the collector stops, so that the result does not depend on the machine's speed.
type Batching int

const (
	// None has the client send all its spans in one request.
	None Batching = iota
	// ByProcessor is the batch processor.
	ByProcessor
	// ByExporter is the exporter's sending_queue.batch, counting items.
	ByExporter
	// ByGateway is the batch processor of a second collector, which has a stock config in both runs.
	ByGateway
)

// Delivers sends slow spans that together just fit a back end's limit, and requires that all arrive
// through both pipelines, although explained they no longer fit.
func (b Build) Delivers(t *testing.T, batching Batching, newBackEnd func(*testing.T) *BackEnd) {
	for _, explain := range []bool{false, true} {
		backEnd := newBackEnd(t)
		requests, spans := justUnder(t, backEnd, batching != None)
		collectors, endpoint := b.startBefore(t, backEnd, batching, explain)
		for _, request := range requests {
			post(t, endpoint, request)
		}
		var log string
		for _, collector := range collectors {
			require.NoError(t, collector.Stop())
			log += collector.Output()
		}
		if backEnd.Fetch != nil {
			backEnd.Fetch()
		}
		got := backEnd.Arrived()
		require.Equal(t, spans, got.Spans, "explain %t:\n%s", explain, log)
		assert.Zero(t, got.Repeated)
		if explain {
			assert.Equal(t, spans, got.Gained)
			assert.Greater(t, got.Bytes, backEnd.Limit)
		}
	}
}

// startBefore returns the collectors in the order that spans pass them.
func (b Build) startBefore(t *testing.T, backEnd *BackEnd, batching Batching, explain bool) ([]*harness.Process, string) {
	p, keys := Pipeline{Exporters: backEnd.Type}, backEnd.Keys
	switch batching {
	case ByProcessor, ByGateway:
		p.Processors = "batch"
	case ByExporter:
		keys += ", sending_queue: {batch: {flush_timeout: 1h, min_size: 1000000}}"
	case None:
	}
	const processors = "\nprocessors:\n  batch: {timeout: 1h, send_batch_size: 1000000}"
	p.Components = fmt.Sprintf("exporters: {%s: {%s}}", backEnd.Type, keys) + processors
	last, endpoint := b.Start(t, p, explain && batching != ByGateway)
	if batching != ByGateway {
		return []*harness.Process{last}, endpoint
	}
	agent, endpoint := b.Start(t, Pipeline{Exporters: "otlp_http", Components: fmt.Sprintf("exporters: {otlp_http: {endpoint: %q}}", endpoint) + processors}, explain)
	return []*harness.Process{agent, last}, endpoint
}

// justUnder returns requests that, merged, are less than a kilobyte under a back end's limit.
func justUnder(t *testing.T, backEnd *BackEnd, several bool) (requests []ptrace.Traces, spans int) {
	const sdkBatch, margin = 512, 500
	size := func(traces ptrace.Traces) int {
		encoded, err := backEnd.Encoding.MarshalTraces(traces)
		require.NoError(t, err)
		return len(encoded)
	}
	one := size(slowSpans(0, 1))
	each := size(slowSpans(0, 2)) - one
	header := one - each + 8 // its lengths grow
	for room := backEnd.Limit - margin; room >= header+each; {
		n := (room - header) / each
		if several {
			n = min(n, sdkBatch)
		}
		request := slowSpans(spans, n)
		requests, spans, room = append(requests, request), spans+n, room-size(request)
	}
	return requests, spans
}

// slowSpans come from another host, so each gains the reason why it is not explained.
func slowSpans(first, count int) ptrace.Traces {
	traces, end := ptrace.NewTraces(), time.Now().Add(-time.Second)
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "shop")
	resource.Resource().Attributes().PutStr("host.name", "elsewhere")
	spans := resource.ScopeSpans().AppendEmpty().Spans()
	for n := first; n < first+count; n++ {
		var (
			trace pcommon.TraceID
			id    pcommon.SpanID
		)
		binary.BigEndian.PutUint64(trace[:], uint64(1+n/13))
		binary.BigEndian.PutUint64(id[:], uint64(1+n))
		span := spans.AppendEmpty()
		span.SetName("query")
		span.SetTraceID(trace)
		span.SetSpanID(id)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(end.Add(-150 * time.Millisecond)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(end))
		span.Attributes().PutStr("db.query.text", strings.Repeat("x", 330))
	}
	return traces
}

func post(t *testing.T, endpoint string, traces ptrace.Traces) {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	harness.Request(t, http.MethodPost, endpoint+"/v1/traces", "application/x-protobuf", body)
}
