package dropin

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

func exchange(t *testing.T, method, url, json string) string {
	t.Helper()
	return harness.Request(t, method, url, "application/json", []byte(json))
}

// explaining is the command line of a collector that watches this test and its children.
// What the governor sheds depends on the machine's speed, so it is off.
func explaining(binary string) []string {
	return []string{binary, "--explain", "--set", "receivers.ebpf.overhead_budget=100%", "--set", fmt.Sprintf("receivers.ebpf.targets.pids=[%d]", os.Getpid())}
}

// bpfObjects counts the maps, programs and links that a process holds.
func bpfObjects(t *testing.T, p *harness.Process) (n int) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Process.Pid))
	require.NotEmpty(t, files)
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "anon_inode:bpf") {
			n++
		}
	}
	return n
}

// The filter would drop a timeline, the sampler keeps only what causal has judged, the spans
// meet causal a second time behind the connector, and the program sends no pid.
func TestExplainOnAStockConfig(t *testing.T) {
	harness.Need(t, harness.Full(), harness.Python())
	address, dir := harness.FreeAddress(), t.TempDir()
	collector := harness.Collector(t, fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: %q}}}, nop: }
processors:
  filter: {trace_conditions: ['resource.attributes["service.name"] != "zoo"']}
  memory_limiter: {check_interval: 1s, limit_mib: 2000}
  tail_sampling: {decision_wait: 1s, policies: [{name: naps, type: string_attribute, string_attribute: {key: causal.root_cause, values: [sleep]}}]}
  batch: {timeout: 10ms}
connectors: {forward: }
exporters: {file: {path: %q, flush_interval: 10ms}, file/later: {path: %q, flush_interval: 10ms}}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [filter, memory_limiter, tail_sampling, batch], exporters: [file, forward]}
    traces/later: {receivers: [forward, nop], exporters: [file/later]}`, address, dir+"/first", dir+"/later"), harness.Reloadable(explaining(harness.Full())...)...)
	assert.Positive(t, bpfObjects(t, collector))

	require.NoError(t, collector.Reload())
	env := []string{"NO_PID=1", "ROUNDS=3", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address}
	require.NoError(t, harness.Background(t, env, zoo.Command("nap")...).Wait())
	require.NoError(t, collector.Await(func() bool { spans, _ := harness.ReadSpans(dir + "/later"); return len(spans) > 0 }))
	require.NoError(t, collector.Stop())

	spans := harness.Spans(t, dir+"/first")
	assert.True(t, slices.ContainsFunc(spans, func(s explained.Span) bool { return s.Name() == "nap" && s.Text(attr.RootCause) == "sleep" }))
	assert.True(t, slices.ContainsFunc(spans, func(s explained.Span) bool { return s.IsKernel }))
	assert.NotContains(t, contents(t, dir+"/first"), "kernel.timeline")
	assert.Equal(t, contents(t, dir+"/first"), contents(t, dir+"/later"))
}

func TestValidateShowsTheWarnings(t *testing.T) {
	harness.Need(t, harness.Full())
	output, status := offline(t, nil, harness.Full(), "validate", "--config", `yaml:
receivers: {otlp: {protocols: {grpc: }}}
processors: {causal: , tail_sampling: {policies: [{name: all, type: always_sample}]}}
exporters: {nop: }
service: {pipelines: {traces: {receivers: [otlp], processors: [tail_sampling, causal], exporters: [nop]}}}`)
	assert.Zero(t, status)
	assert.Contains(t, output, "Warning: No ebpf receiver feeds causal")
	assert.Contains(t, output, "Warning: causal stands behind tail_sampling")
}

func TestAStockConfigNeedsNoPrivilegeAndLoadsNoProbe(t *testing.T) {
	harness.Need(t, harness.Full())
	// The binary goes by descriptor, since its directory may be closed to others.
	nobody := []string{"sh", "-c", `exec setpriv --reuid=65534 --regid=65534 --clear-groups --bounding-set=-all --no-new-privs /proc/self/fd/9 "$@" 9<"$0"`, harness.Full()}
	for user, command := range map[string][]string{"0": {harness.Full()}, "65534": nobody} {
		address := harness.FreeAddress()
		collector := harness.Collector(t, fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters: {debug: {verbosity: normal}}
service: {pipelines: {traces: {receivers: [otlp], exporters: [debug]}}}`, address), command...)
		exchange(t, http.MethodPost, "http://"+address+"/v1/traces", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"checkout"}]}]}]}`)
		require.NoError(t, collector.AwaitOutput("checkout"))
		assert.Contains(t, contents(t, fmt.Sprintf("/proc/%d/status", collector.Process.Pid)), "Uid:\t"+user+"\t")
		assert.Zero(t, bpfObjects(t, collector))
		assert.NotRegexp(t, `\t(warn|error)\t|causal`, collector.Output())
		assert.NoError(t, collector.Stop())
	}
}
