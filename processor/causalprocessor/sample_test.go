package causalprocessor

import (
	"compress/gzip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
)

// The sample is what the file exporter saved of eight real incidents.
func TestATimelineOfFormat1GivesItsVerdicts(t *testing.T) {
	file, err := os.Open("testdata/format1.jsonl.gz")
	require.NoError(t, err)
	defer file.Close()
	lines, err := gzip.NewReader(file)
	require.NoError(t, err)

	r := newRig(t, explainingAll, func(c *Config) { c.Timeline.TrustRemote = true })
	var batches []ptrace.Traces
	require.NoError(t, explained.Read(lines, func(traces ptrace.Traces) {
		if envelope.Is(traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)) {
			require.NoError(t, r.ConsumeTraces(t.Context(), traces))
		} else {
			batches = append(batches, traces)
		}
	}, nil))
	got := map[string]string{}
	for _, batch := range batches {
		for _, sent := range r.send(batch) {
			if span := (explained.Span{Span: sent}); span.HasVerdict() {
				got[span.Name()] = span.Text(attr.RootCause)
				assert.Zero(t, span.Number(attr.Time[cause.Unattributed]), span.Name())
			}
		}
	}
	for name, want := range map[string]string{
		"hot_loop": "cpu.user", "stat_storm": "cpu.syscall", "neighbour": "cpu.contention", "quota": "cpu.throttled",
		"cold_read": "disk.io", "slow_fsync": "disk.sync", "major_faults": "memory.fault", "nap": "sleep",
	} {
		assert.Equal(t, want, got[name], name)
		assert.NotContains(t, []string{want, ""}, got[name+" control"], name)
	}
}
