//go:build guest

package guest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// The collector sends its very timeline to a watched process, whose reading of it makes
// more records: the shortest loop that there is.
func idleNode(t *testing.T) {
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer sink.Close()
	address, raw, out := harness.FreeAddress(), filepath.Join(t.TempDir(), "raw.jsonl"), filepath.Join(t.TempDir(), "spans.jsonl")
	// An emulated CPU is many times slower, so the budget is as many times larger.
	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {export_timeline: true, overhead_budget: 20%%}
processors: {causal: {}}
exporters: {file/raw: {path: %q}, file: {path: %q}, otlp_http: {endpoint: %q}}
service:
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [file]}
    traces/raw: {receivers: [ebpf], exporters: [file/raw, otlp_http]}`, address, raw, out, sink.URL))
	const half = 10 * time.Second
	time.Sleep(2*half + 2*time.Second)
	require.NoError(t, harness.Background(t, []string{role + "=program", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address}, "/init", "nap").Wait())
	top := harness.Background(t, nil, harness.Underspan(), "top", "--all")
	require.NoError(t, top.Wait())
	require.NoError(t, collector.Stop())

	assert.Contains(t, top.Output(), "underspan-core")
	spans := harness.Spans(t, out)
	require.NotEmpty(t, spans)
	assert.Equal(t, "sleep", spans[0].Text(attr.RootCause), harness.Describe(spans[0]))

	var start record.Time
	var idle [2]int
	for _, r := range recordsIn(t, raw) {
		if start == 0 {
			start = r.End().Add(time.Second)
		}
		require.NotEqual(t, record.PID(collector.Process.Pid), r.PID(), "a record of type %d", r.Type())
		if part := r.End().Sub(start); part > 0 && part < 2*half {
			idle[part/half]++
		}
	}
	t.Logf("records on the idle node, in two stretches of %s: %d", half, idle)
	assert.Positive(t, idle[1])
	assert.Less(t, idle[1], 2*idle[0])
}

func recordsIn(t *testing.T, path string) (records []record.Record) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, explained.Read(file, func(traces ptrace.Traces) {
		chunk, err := envelope.Unwrap(traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0))
		for rest := chunk.Records; len(rest) > 0 && err == nil; {
			var r record.Record
			r, rest, err = record.Next(rest)
			records = append(records, r)
		}
		require.NoError(t, err)
	}, nil))
	return records
}
