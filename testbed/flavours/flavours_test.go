//go:build full

package flavours

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/differential"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

func builder() string { return harness.Path(".tools", "bin", "builder") }

func in(dir string, command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	return cmd
}

func succeed(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func contents(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// blame is a contrib processor that the core flavour lacks.
const blame = "attributes: {actions: [{key: blame, from_attribute: causal.root_cause, action: insert}]}"

func TestMakeBuild(t *testing.T) {
	harness.Need(t, harness.Full(), harness.Python())
	assert.Equal(t, "sleep", explains(t, blame, "receivers: [otlp, ebpf], processors: [causal, attributes]", harness.Full()).Text("blame"))
}

func TestAStrangersManifest(t *testing.T) {
	harness.Need(t, builder(), harness.Python())
	manifest := regexp.MustCompile("(?s)```yaml\n(dist:.*?)```").FindStringSubmatch(contents(t, harness.Path("docs", "builder.md")))
	require.NotNil(t, manifest)
	// The stock components that the tests below need. No connector that passes spans on is among them.
	text := strings.NewReplacer(
		"\nprocessors:\n", "\nprocessors:\n  - gomod: go.opentelemetry.io/collector/processor/batchprocessor v0.165.0\n",
		"\nexporters:\n", "\nexporters:\n  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0\n",
	).Replace(manifest[1]) + "connectors:\n  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector v0.165.0\n"
	dir := filepath.Dir(harness.File(t, "manifest.yaml", text+fmt.Sprintf("replaces: [%q]\n", "github.com/underspan/underspan => "+harness.Path())))
	succeed(t, in(dir, builder(), "--config", "manifest.yaml"))
	shop := differential.Build{Path: filepath.Join(dir, "build", "otelcol-shop"), ByHand: true}
	explains(t, "", "receivers: [otlp, ebpf], processors: [causal]", shop.Path)
	shop.Delivers(t, differential.None, differential.GRPC)
	shop.Delivers(t, differential.ByProcessor, differential.GRPC)
	shop.Counts(t, differential.Counting{Exporters: "span_metrics, file/spans", Counters: []string{"span_metrics"}})
}

// The manifest is saved as on Windows, and the line has the form that our note gives.
func TestOneLineAndOneCommandAddAComponent(t *testing.T) {
	harness.Need(t, builder(), harness.Python())
	const line = "  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/attributesprocessor v0.165.0\n"
	text := strings.Replace(contents(t, harness.Path("distro", "core", "builder-config.yaml")), "\nprocessors:\n", "\nprocessors:\n"+line, 1)
	manifest, binary := harness.File(t, "manifest.yaml", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), filepath.Join(t.TempDir(), "custom")
	before := contents(t, harness.Path("go.mod")) + contents(t, harness.Path("go.sum"))
	succeed(t, in(harness.Path(), "make", "custom", "MANIFEST="+manifest, "CUSTOM="+binary))
	assert.Equal(t, before, contents(t, harness.Path("go.mod"))+contents(t, harness.Path("go.sum")))
	assert.Equal(t, "sleep", explains(t, blame, "receivers: [otlp], processors: [attributes]", binary, "--explain").Text("blame"))

	out, err := in(harness.Path(), "make", "custom", "MANIFEST="+harness.File(t, "manifest.yaml", text+"replaces: [a => b]\n")).CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "needs the collector builder itself")
}

// explains runs a program that sends no pid, so that the converter and the sender
// extension must be there too.
func explains(t *testing.T, processors, pipeline string, command ...string) explained.Span {
	t.Helper()
	address, out := harness.FreeAddress(), filepath.Join(t.TempDir(), "spans.jsonl")
	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {targets: {pids: [%d]}, overhead_budget: 100%%}
processors:
  causal: {}
  %s
exporters: {file: {path: %q}}
service: {pipelines: {traces: {%s, exporters: [file]}}}`, address, os.Getpid(), processors, out, pipeline), command...)
	env := []string{"NO_PID=1", "ROUNDS=1", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address}
	require.NoError(t, harness.Background(t, env, zoo.Command("nap")...).Wait())
	require.NoError(t, collector.Stop())
	span := harness.Spans(t, out)[0]
	assert.Equal(t, "sleep", span.Text(attr.RootCause), harness.Describe(span))
	return span
}
