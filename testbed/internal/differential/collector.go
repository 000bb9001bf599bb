// Package differential gives one build of the collector the same spans twice, in a stock pipeline and
// in the same pipeline with ebpf and causal, and holds the two to the same result.
package differential

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Build is a collector's binary.
type Build struct {
	Path string
	// ByHand names ebpf and causal in the config, for a build that has no --explain.
	ByHand bool
}

// Pipeline is a traces pipeline behind an OTLP receiver. Its fields are YAML.
type Pipeline struct {
	// Components has the config's sections processors, exporters and connectors. The processors section must be in
	// block style and come last, so that causal can be added to it.
	Components string
	// Processors and Exporters are lists without their brackets.
	Processors, Exporters string
	// Others are further pipelines, as a map without its braces.
	Others string
}

// Start runs the pipeline, explaining the spans of this test and its children if asked to, and
// returns its OTLP/HTTP endpoint.
func (b Build) Start(t *testing.T, p Pipeline, explain bool) (collector *harness.Process, endpoint string) {
	t.Helper()
	address, command, receivers, ebpf := harness.FreeAddress(), []string{b.Path}, "otlp", ""
	if explain {
		// What the governor sheds depends on the machine's speed, so it is off.
		ebpf = fmt.Sprintf("ebpf: {targets: {pids: [%d]}, overhead_budget: 100%%}", os.Getpid())
		if b.ByHand {
			receivers, p.Processors, p.Components = "otlp, ebpf", strings.TrimSuffix("causal, "+p.Processors, ", "), p.Components+"\n  causal: {}"
		} else {
			command = append(command, "--explain")
		}
	}
	return harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  %s
%s
service: {pipelines: {traces: {receivers: [%s], processors: [%s], exporters: [%s]}, %s}}`,
		address, ebpf, p.Components, receivers, p.Processors, p.Exporters, p.Others), command...), "http://" + address
}
