package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

type jaegerTrace struct {
	Spans []struct {
		SpanID, OperationName string
		StartTime, Duration   int64
		References            []struct{ SpanID string }
	}
}

func query[T any](t *testing.T, address string) (data []T) {
	t.Helper()
	response, err := http.Get(address)
	require.NoError(t, err)
	defer response.Body.Close()
	var body struct{ Data []T }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&body))
	return body.Data
}

func fixtures(t *testing.T) *zoo.Fixtures {
	t.Helper()
	g, err := zoo.BasicFixtures(openDir(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.Close()) })
	return g
}

func TestJaegerFindsATraceByItsRootCause(t *testing.T) {
	binary := harness.Path(".tools", "bin", "jaeger")
	harness.Need(t, binary, harness.Python())
	ingest, api, otlp := harness.FreeAddress(), harness.FreeAddress(), harness.FreeAddress()
	jaeger := harness.Background(t, nil, binary, "--config", harness.File(t, "jaeger.yaml", fmt.Sprintf(`
extensions:
  jaeger_storage: {backends: {store: {memory: {max_traces: 1000}}}}
  jaeger_query: {storage: {traces: store}, http: {endpoint: %q}, grpc: {endpoint: %q}}
receivers: {otlp: {protocols: {grpc: {endpoint: %q}}}}
exporters: {jaeger_storage_exporter: {trace_storage: store}}
service:
  extensions: [jaeger_storage, jaeger_query]
  telemetry: {metrics: {level: none}}
  pipelines: {traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}}`, api, harness.FreeAddress(), ingest)))
	t.Cleanup(func() { _ = jaeger.Process.Kill() }) // it takes seconds to stop
	require.NoError(t, jaeger.AwaitOutput("Everything is ready"))

	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {overhead_budget: 100%%, %s}
processors: {causal: {}}
exporters: {otlp_grpc: {endpoint: %q, tls: {insecure: true}}}
service: {pipelines: {traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [otlp_grpc]}}}`, otlp, ours(), ingest))
	env := append(fixtures(t).Env, "ROUNDS=1", "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+otlp)
	require.NoError(t, harness.Background(t, env, zoo.Command("slow_fsync", "hot_loop")...).Wait())
	require.NoError(t, collector.Stop())

	found := query[jaegerTrace](t, "http://"+api+"/api/traces?service=zoo&tags="+url.QueryEscape(`{"causal.root_cause":"disk.sync"}`))
	require.Len(t, found, 1)
	names := map[string]int{}
	for i, span := range found[0].Spans {
		names[span.OperationName] = i
	}
	require.Contains(t, names, "slow_fsync")
	require.Contains(t, names, "disk.sync fsync")
	parent, child := found[0].Spans[names["slow_fsync"]], found[0].Spans[names["disk.sync fsync"]]
	assert.Equal(t, parent.SpanID, child.References[0].SpanID)
	assert.GreaterOrEqual(t, child.StartTime, parent.StartTime)
	assert.LessOrEqual(t, child.StartTime+child.Duration, parent.StartTime+parent.Duration)

	assert.NotContains(t, query[string](t, "http://"+api+"/api/services"), "underspan", "the timeline must not reach a back end")
}
