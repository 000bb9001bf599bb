package saved

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/present/report"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
)

// Two random halves of one run's requests differ by chance alone, so any regression that
// `underspan diff` finds between them is false. At most one comparison in twenty may find one.
func TestHalvesOfOneRunRarelyDiffer(t *testing.T) {
	t.Parallel()
	const splitsPerRun = 5
	paths, err := filepath.Glob(filepath.Join("testdata", "services", "*.otlp.zst"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	random, falseAlarms := rand.New(rand.NewPCG(1, 1)), 0
	for _, path := range paths {
		e, err := Load(path)
		require.NoError(t, err)
		requests := linesByTrace(t, explain(t, e, true))
		for range splitsPerRun {
			var halves [2]bytes.Buffer
			for _, line := range requests {
				halves[random.IntN(2)].Write(line)
			}
			diff, err := report.Compare(t.Context(), sideOf(t, halves[0].Bytes()), sideOf(t, halves[1].Bytes()), report.DefaultRule)
			require.NoError(t, err)
			require.Positive(t, diff.Judged, "%s has too few spans to be compared", path)
			if len(diff.Regressed) > 0 {
				falseAlarms++
			}
		}
	}
	t.Logf("%d of %d comparisons found a regression", falseAlarms, splitsPerRun*len(paths))
	assert.LessOrEqual(t, 20*falseAlarms, splitsPerRun*len(paths))
}

// linesByTrace returns a line of OTLP JSON for each trace, in the order of their first spans.
func linesByTrace(t *testing.T, spans []explained.Span) (lines [][]byte) {
	var traces []ptrace.Traces
	byID := map[pcommon.TraceID]ptrace.SpanSlice{}
	for _, span := range spans {
		if span.IsKernel {
			continue
		}
		if _, seen := byID[span.TraceID()]; !seen {
			trace := ptrace.NewTraces()
			resource := trace.ResourceSpans().AppendEmpty()
			resource.Resource().Attributes().PutStr("service.name", span.Service)
			traces, byID[span.TraceID()] = append(traces, trace), resource.ScopeSpans().AppendEmpty().Spans()
		}
		span.CopyTo(byID[span.TraceID()].AppendEmpty())
	}
	for _, trace := range traces {
		line, err := new(ptrace.JSONMarshaler).MarshalTraces(trace)
		require.NoError(t, err)
		lines = append(lines, append(line, '\n'))
	}
	return lines
}

func sideOf(t *testing.T, lines []byte) report.Side {
	path := filepath.Join(t.TempDir(), "spans.jsonl")
	require.NoError(t, os.WriteFile(path, lines, 0o600))
	files, err := source.OpenFiles([]string{path}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, files.Close()) })
	return report.Side{Source: files, Filter: store.SpanFilter{Window: store.Window{To: math.MaxInt64}}}
}
