package e2e

import (
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

var save = flag.String("save", "", "keep the saved timeline and spans in this file, gzipped, as a sample of the current format")

// record runs incidents, and returns the files of what went into the processor
// and of what came out.
func record(t *testing.T, incidents ...string) (raw, explained string) {
	t.Helper()
	n := newNode(t)
	raw = filepath.Join(n.dir, "raw.jsonl")
	env := append(append(fixtures(t).Env, n.env()...), "ROUNDS=1")
	app := harness.Background(t, env, append([]string{"sh", "-c", `cat "$GATE"; exec "$@"`, "sh"}, zoo.Command(incidents...)...)...)
	n.Process = harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {overhead_budget: 100%%, targets: {pids: [%d]}}
processors: {causal: {}}
exporters: {file: {path: %q}, file/raw: {path: %q}}
service:
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [file]}
    traces/raw: {receivers: [otlp, ebpf], exporters: [file/raw]}`, n.address, app.Process.Pid, n.out, raw))
	n.openGate()
	n.finish(app)
	return raw, n.out
}

// replay sends a saved file to a collector with no privileges, the timeline first.
func replay(t *testing.T, raw string, trust bool) []explained.Span {
	t.Helper()
	n := newNode(t)
	n.Process = harness.Collector(t, fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
processors: {causal: {timeline: {trust_remote: %t}}}
exporters: {file: {path: %q}}
service: {pipelines: {traces: {receivers: [otlp], processors: [causal], exporters: [file]}}}`, n.address, trust, n.out), asNobody(t)...)
	for _, timeline := range []bool{true, false} {
		file, err := os.Open(raw)
		require.NoError(t, err)
		require.NoError(t, explained.Read(file, func(traces ptrace.Traces) {
			if envelope.Is(traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)) == timeline {
				require.NoError(t, post(n.address, traces))
			}
		}, nil))
		require.NoError(t, file.Close())
	}
	n.finish()
	out, err := os.ReadFile(n.out)
	require.NoError(t, err)
	assert.NotContains(t, string(out), envelope.SpanName)
	return harness.Spans(t, n.out)
}

func TestASavedTimelineGivesTheSameVerdictsWithoutRoot(t *testing.T) {
	raw, explained := record(t, "hot_loop", "stat_storm", "neighbour", "quota", "cold_read", "slow_fsync", "major_faults", "nap")
	live, again := harness.Spans(t, explained), replay(t, raw, true)
	require.Len(t, again, len(live))
	require.Len(t, byName(live), 16)
	for i := range live {
		assert.Equal(t, live[i].SpanID(), again[i].SpanID())
		assert.Equal(t, live[i].Attributes().AsRaw(), again[i].Attributes().AsRaw())
		assert.True(t, live[i].IsKernel || live[i].HasVerdict())
	}

	t.Run("unless it is not trusted", func(t *testing.T) {
		spans := byName(replay(t, raw, false))
		require.Len(t, spans, 16)
		for name := range spans {
			has(t, spans, name, attr.Join, "none")
		}
	})
	if *save != "" {
		require.NoError(t, compress(raw, *save))
	}
}

func compress(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(out)
	_, err = io.Copy(zipped, in)
	return errors.Join(err, zipped.Close(), out.Close())
}

// recordsIn returns the records of a saved timeline.
func recordsIn(t *testing.T, path string) (records []byte) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, explained.Read(file, func(traces ptrace.Traces) {
		chunk, err := envelope.Unwrap(traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0))
		require.NoError(t, err)
		records = append(records, chunk.Records...)
	}, nil))
	return records
}
