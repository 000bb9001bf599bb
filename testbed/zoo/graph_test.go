package zoo

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestThreeHopsLeaveAsATreeAndAsEvidence(t *testing.T) {
	dir := t.TempDir()
	spans, events := filepath.Join(dir, "spans.jsonl"), filepath.Join(dir, "events.jsonl")
	config := harness.File(t, "config.yaml", `
processors: {batch: {}}
connectors: {evidence: {}}
exporters: {file/spans: {path: `+spans+`}, file/events: {path: `+events+`}}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [batch], exporters: [file/spans, evidence]}
    logs/evidence: {receivers: [evidence], exporters: [file/events]}`)
	explain(t, open(t), Options{Rounds: 1, Config: config}, "mutex_over_file_lock")

	tree := harness.Background(t, []string{"LC_ALL=C"}, harness.Underspan(), "explain", "--from", spans)
	require.NoError(t, tree.Wait())
	assert.Regexp(t, "(?s)lock.futex.*\n.* `- \\S+ \\(pid \\d+\\): lock.file flock.*\n.*    `- rotator \\(pid \\d+\\): disk.sync fdatasync", tree.Output())

	lines, err := os.ReadFile(events)
	require.NoError(t, err)
	found := map[[3]string]bool{}
	for line := range bytes.Lines(lines) {
		logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs(line)
		require.NoError(t, err)
		for _, resource := range logs.ResourceLogs().All() {
			for _, scope := range resource.ScopeLogs().All() {
				for _, r := range scope.LogRecords().All() {
					depth, _ := r.Attributes().Get("causal.graph.depth")
					why, _ := r.Attributes().Get("kernel.cause")
					found[[3]string{r.EventName(), depth.AsString(), why.Str()}] = true
				}
			}
		}
	}
	for _, want := range [][3]string{
		{"kernel.wait", "0", "lock.futex"}, {"kernel.wait", "1", "lock.file"}, {"kernel.wait", "2", "disk.sync"}, {"kernel.block", "2", "disk.sync"},
	} {
		assert.Contains(t, found, want)
	}
}
