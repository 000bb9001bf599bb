package kernelstoreexporter

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

// stormBatch returns what an SDK exports at once during an incident: a server's span and a client's for
// each request, both explained in brief.
func stormBatch(spans int) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	_ = resource.Resource().Attributes().FromRaw(map[string]any{
		"service.name": "checkout", "service.version": "4.21.0", "service.instance.id": "9d3e4c1a-77b2-4f0e-a1c5-0b6f1d2e8a94",
		"host.name": "node-17", "host.arch": "amd64", "process.pid": 48211, "process.executable.name": "node",
		"process.executable.path": "/usr/local/bin/node", "process.command_args": []any{"/usr/local/bin/node", "--require", "./tracing.js", "/app/server.js"},
		"process.runtime.name": "nodejs", "process.runtime.version": "22.11.0", "process.runtime.description": "Node.js", "process.owner": "app",
		"telemetry.sdk.language": "nodejs", "telemetry.sdk.name": "opentelemetry", "telemetry.sdk.version": "2.1.0",
	})
	list := resource.ScopeSpans().AppendEmpty().Spans()
	for n := range spans {
		span := list.AppendEmpty()
		span.SetName("GET /orders/:id")
		span.SetKind(ptrace.SpanKindServer + ptrace.SpanKind(n%2))
		a, lasted := span.Attributes(), 2000+50*rand.Float64()
		for _, text := range [][2]string{
			{"http.request.method", "GET"}, {"url.scheme", "http"}, {"url.path", fmt.Sprint("/orders/", rand.N(1_000_000))}, {"http.route", "/orders/:id"},
			{"server.address", "checkout.shop.svc"}, {"network.peer.address", "10.4.7.21"}, {"network.protocol.version", "1.1"},
			{"user_agent.original", "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0"},
			{attr.Join, "timing"}, {attr.RootCause, "net.peer"}, {attr.Resource, "10.4.9.3:8080"},
		} {
			a.PutStr(text[0], text[1])
		}
		a.PutInt("server.port", 8080)
		a.PutInt("network.peer.port", 32768+rand.Int64N(28000))
		a.PutInt("http.response.status_code", 200)
		a.PutEmptySlice(attr.Chain).AppendEmpty().SetStr("net.peer")
		a.PutDouble(attr.Confidence, 0.95)
		a.PutDouble(attr.Impact, lasted-1)
		a.PutDouble(attr.Baseline, 20)
		a.PutBool(attr.Brief, true)
	}
	renew(traces, 0)
	return traces
}

// renew makes a storm's batch its n-th, with new ids and times.
func renew(traces ptrace.Traces, n int) {
	list, now := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans(), time.Now()
	for i, span := range list.All() {
		var id pcommon.SpanID
		binary.BigEndian.PutUint64(id[:], rand.Uint64())
		span.SetTraceID(st.TraceID((n*list.Len() + i) / 2))
		span.SetSpanID(id)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(now.Add(time.Duration(i) * time.Microsecond)))
		span.SetEndTimestamp(span.StartTimestamp() + 2e9 + pcommon.Timestamp(rand.N(50_000_000)))
	}
}

func processCPU(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	require.NoError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkStorm gives the CPU time of the whole process for each span, from OTLP to the embedded store's disk.
func BenchmarkStorm(b *testing.B) {
	const batchSpans = 512
	e, _ := create(b, map[string]any{"sending_queue::block_on_overflow": true})
	require.NoError(b, e.Start(b.Context(), hostIn(b, b.TempDir())))
	traces, before := stormBatch(batchSpans), processCPU(b)
	b.ReportAllocs()
	for n := range b.N {
		renew(traces, n)
		require.NoError(b, e.ConsumeTraces(b.Context(), traces))
	}
	require.NoError(b, e.Shutdown(b.Context()))
	b.ReportMetric(float64(processCPU(b)-before)/float64(b.N*batchSpans), "cpu-ns/span")
}
