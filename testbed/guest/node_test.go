//go:build guest

package guest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

// node is a collector that watches all of the guest.
type node struct {
	*harness.Process
	out, metrics string
	// profiles has it sample stacks too.
	profiles bool
	// servesMetrics has it serve its own metrics on the port ownMetrics.
	servesMetrics bool
	env           []string
	// within wraps a command, to run it where the collector listens.
	within func(command ...string) []string
}

// startNode sheds nothing: an emulated CPU is many times slower than any budget expects.
func startNode(t *testing.T, n *node) *node {
	const address = "127.0.0.1:4318"
	n.out = filepath.Join(t.TempDir(), "spans.jsonl")
	if n.within == nil {
		n.within = func(command ...string) []string { return command }
	}
	n.metrics = filepath.Join(t.TempDir(), "metrics.jsonl")
	n.env = append(n.env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+address, "OTEL_EXPORTER_OTLP_TIMEOUT=120000")
	var telemetry string
	if n.servesMetrics {
		telemetry = "telemetry: {metrics: {readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: " + ownMetrics + "}}}}]}}"
	}
	began := time.Now()
	n.Process = harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {overhead_budget: 100%%, profiles: {enabled: %t}}
processors: {causal: {max_wait: 10s, cpu_budget: 100%%, explain_all: true}}
exporters: {file: {path: %q}, file/metrics: {path: %q}}
service:
  %s
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [file]}
    metrics: {receivers: [ebpf], exporters: [file/metrics]}`, address, n.profiles, n.out, n.metrics, telemetry), n.within(harness.Underspan())...)
	t.Logf("the collector took %s to start", time.Since(began))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.Output())
		}
	})
	return n
}

// watchNode starts one in the zoo's network.
func watchNode(t *testing.T, n *node) *node {
	z, err := zoo.Open()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, z.Close()) })
	n.env, n.within = z.Environment()
	return startNode(t, n)
}

// run runs a command, and returns the spans that have come since it began, once one has the last
// name. If it fails, they are those that have come by then.
func (n *node) run(t *testing.T, last string, env []string, command ...string) (spans []explained.Span, err error) {
	before, _ := harness.ReadSpans(n.out) // there may be no file yet
	failed := harness.Background(t, slices.Concat(n.env, env), n.within(command...)...).Wait()
	err = n.Await(func() bool {
		time.Sleep(time.Second) // reading them all is dear
		all, err := harness.ReadSpans(n.out)
		spans = all[min(len(before), len(all)):]
		return failed != nil || err == nil && slices.ContainsFunc(spans, func(s explained.Span) bool { return s.Name() == last })
	})
	return spans, errors.Join(failed, err)
}

// suffer returns the program's own spans, by name. The last has the fault's.
func (n *node) suffer(t *testing.T, fault string) map[string]explained.Span {
	all, err := n.run(t, fault, []string{role + "=program"}, "/init", fault)
	require.NoError(t, err)
	spans := map[string]explained.Span{}
	for _, span := range all {
		if !span.IsKernel {
			require.NotContains(t, spans, span.Name(), "a span came twice")
			spans[span.Name()] = span
		}
	}
	return spans
}
