package differential

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

// Counting is a config that makes metrics of spans.
type Counting struct {
	// Connectors are defined beside span_metrics, as a YAML map without its braces.
	Connectors string
	// Exporters are the exporters of the pipeline that spans enter. That pipeline, or one of Others, must lead to
	// span_metrics and to file/spans.
	Exporters, Others string
	// Counters are the receivers of the metrics pipeline. Each has one sum that counts spans.
	Counters []string
	// Gateway has another collector do the explaining.
	Gateway bool
}

// Counts has a program with the stock SDK nap, and requires that each counter counts its spans alone,
// while the kernel child spans reach the exporter and the verdicts serve as a dimension.
func (b Build) Counts(t *testing.T, c Counting) {
	const spans = 6 // a nap and its control in each round
	dir := t.TempDir()
	spansFile, metricsFile := filepath.Join(dir, "spans"), filepath.Join(dir, "metrics")
	const processors = "\nprocessors:\n  batch: {timeout: 10ms}"
	collector, endpoint := b.Start(t, Pipeline{
		Components: fmt.Sprintf(`
connectors: {span_metrics: {metrics_flush_interval: 50ms, aggregation_temporality: AGGREGATION_TEMPORALITY_DELTA, dimensions: [{name: causal.root_cause}]}, %s}
exporters: {file/spans: {path: %q, flush_interval: 10ms}, file/metrics: {path: %q, flush_interval: 10ms}}`, c.Connectors, spansFile, metricsFile) + processors,
		Processors: "batch", Exporters: c.Exporters,
		Others: fmt.Sprintf("metrics: {receivers: [%s], exporters: [file/metrics]}, %s", strings.Join(c.Counters, ", "), c.Others),
	}, !c.Gateway)
	if c.Gateway {
		_, endpoint = b.Start(t, Pipeline{Exporters: "otlp_http", Components: fmt.Sprintf("exporters: {otlp_http: {endpoint: %q}}", endpoint) + processors}, true)
	}
	require.NoError(t, harness.Background(t, []string{"ROUNDS=3", "OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint}, zoo.Command("nap")...).Wait())
	require.NoError(t, collector.Await(func() bool {
		totals, _ := sums(metricsFile)
		return totals["traces.span.metrics.calls"] >= spans
	}))
	require.NoError(t, collector.Stop())

	totals, byCause := sums(metricsFile)
	assert.Len(t, totals, len(c.Counters))
	for name, total := range totals {
		assert.Equal(t, spans, total, name)
	}
	assert.Positive(t, byCause["sleep"])
	exported := harness.Spans(t, spansFile)
	own := slices.DeleteFunc(slices.Clone(exported), func(s explained.Span) bool { return s.IsKernel })
	assert.Len(t, own, spans)
	assert.Greater(t, len(exported), spans, "no kernel child span was exported")
}

// sums adds up the points of the sums in a file, by metric and by root cause.
func sums(path string) (byName, byCause map[string]int) {
	byName, byCause = map[string]int{}, map[string]int{}
	text, _ := os.ReadFile(path) // it may be yet to come
	for line := range bytes.Lines(text) {
		metrics, err := new(pmetric.JSONUnmarshaler).UnmarshalMetrics(line)
		if err != nil {
			break // the line is still being written
		}
		for _, resource := range metrics.ResourceMetrics().All() {
			for _, scope := range resource.ScopeMetrics().All() {
				for _, metric := range scope.Metrics().All() {
					if metric.Type() != pmetric.MetricTypeSum {
						continue
					}
					for _, point := range metric.Sum().DataPoints().All() {
						byName[metric.Name()] += int(point.IntValue())
						if cause, has := point.Attributes().Get(attr.RootCause); has {
							byCause[cause.Str()] += int(point.IntValue())
						}
					}
				}
			}
		}
	}
	return byName, byCause
}
