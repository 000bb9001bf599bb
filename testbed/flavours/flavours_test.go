//go:build full

package flavours

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

func TestMakeBuild(t *testing.T) {
	harness.Need(t, harness.Path("bin", "underspan"), harness.Python())
	explains(t, harness.Path("bin", "underspan"))
}

func TestTheBuilderNeedsNothingButTheManifest(t *testing.T) {
	builder := harness.Path(".tools", "bin", "builder")
	harness.Need(t, builder, harness.Python())
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(harness.Path("_build"))) })
	build := exec.Command(builder, "--config", "builder-config.yaml")
	build.Dir = harness.Path()
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	explains(t, harness.Path("_build", "underspan"))
}

// explains runs a program that sends no pid, so that the converter and the sender
// extension must be there too, through a contrib processor.
func explains(t *testing.T, binary string) {
	t.Helper()
	address, out := harness.FreeAddress(), filepath.Join(t.TempDir(), "spans.jsonl")
	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {targets: {pids: [%d]}}
processors:
  causal: {}
  attributes: {actions: [{key: blame, from_attribute: causal.root_cause, action: insert}]}
exporters: {file: {path: %q}}
service: {pipelines: {traces: {receivers: [otlp, ebpf], processors: [causal, attributes], exporters: [file]}}}`,
		address, os.Getpid(), out), binary)
	env := []string{"NO_PID=1", "ROUNDS=1", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address}
	require.NoError(t, harness.Background(t, env, zoo.Command("nap")...).Wait())
	require.NoError(t, collector.Stop())
	span := harness.Spans(t, out)[0]
	assert.Equal(t, "sleep", span.Text(attr.RootCause), harness.Describe(span))
	assert.Equal(t, "sleep", span.Text("blame"))
}
