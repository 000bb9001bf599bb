package reports

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

func TestOnClickHouse(t *testing.T) {
	harness.Need(t, harness.Python())
	server := servers.OwnClickHouse(t)
	server.Start()
	const service = `shop'); \`
	spans := harness.File(t, "spans.jsonl", "")
	require.NoError(t, harness.Background(t, []string{"SERVICE=" + service}, harness.Underspan(), "run", "--out", spans, "--config", fmt.Sprintf(`yaml:
extensions: {store: {clickhouse: {endpoint: %q}}}
receivers: {otlp: {}}
processors: {domain: {events: [{name: payment, match: [{span: POST /pay}], deadline: 50ms}]}}
exporters: {kernel_store: {keep_above: 0s}}
service: {extensions: [store], pipelines: {traces: {receivers: [otlp], processors: [domain], exporters: [kernel_store]}}}`, server.URL),
		"--", harness.Python(), "testdata/shop.py", "locked", "40").Wait())

	t.Run("a report is that of the file", func(t *testing.T) {
		body := func(source ...string) string {
			_, rest, _ := strings.Cut(string(underspan(t, append([]string{"report"}, source...)...)), "## Breakdown")
			body, _, _ := strings.Cut(rest, "## Data quality")
			return body
		}
		stored := body("--store", server.URL)
		assert.Contains(t, stored, "`payment`")
		assert.Equal(t, body("--from", spans), stored)
	})

	t.Run("the dashboard's queries", func(t *testing.T) {
		// A payment that a neighbour held up comes late to the lock, and may miss the backup's sleep.
		var trace string
		var longest time.Duration
		for _, span := range harness.Spans(t, spans) {
			if span.Name() == "lock.file flock" && span.Duration() > longest {
				trace, longest = span.TraceID().String(), span.Duration()
			}
		}
		id := strings.ToUpper(hex.EncodeToString([]byte(service)))
		// These stand for what Grafana and its plugin put in.
		fill := strings.NewReplacer(
			"$__timeFilter(Timestamp)", "Timestamp >= now() - 3600 AND Timestamp <= now() + 1", "$__timeInterval(Timestamp)", "toStartOfInterval(toDateTime(Timestamp), INTERVAL 20 second)",
			"${service:singlequote}", "'"+id+"'", "${trace:percentencode}", trace)
		ask := func(sql string) string {
			status, body := get(t, server.URL+"/?query="+url.QueryEscape(fill.Replace(sql)))
			require.Equal(t, http.StatusOK, status, body)
			return body
		}
		b := grafanaPageOf(t, "evidence")
		assert.Contains(t, ask(b.Templating.List[1].Query), id)
		want := map[string]string{
			"Time lost by root cause": "\tsleep\t", "Culprits": "<i>backup</i>\tlock.file > sleep", "Operations": "POST /pay\tsleep",
			"Slowest requests": "waited for a file lock", "Waits of the chosen trace": "\t1\tsleep\t<i>backup</i>", "Business events": "payment\tsleep",
		}
		require.Len(t, b.Panels, len(want))
		for _, panel := range b.Panels {
			require.Contains(t, want, panel.Title)
			assert.Contains(t, ask(panel.Targets[0].RawSQL), want[panel.Title], panel.Title)
		}
	})
}

// checkNames checks that each of our attributes in a text exists.
func checkNames(t *testing.T, text string) {
	known := read(t, "internal", "model", "attr", "attr.go") + read(t, "internal", "model", "domain", "attr.go")
	names := regexp.MustCompile(`\b(causal|kernel|domain)\.[a-z_.]+`).FindAllString(text, -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.True(t, strings.Contains(known, `"`+name+`"`) || slices.Contains(attr.Time[:], name), name)
	}
}

func TestTraceQLExamplesParse(t *testing.T) {
	harness.Need(t, script("installed.json"))
	text := read(t, "distro", "grafana", "examples.traceql")
	queries := regexp.MustCompile(`(?m)^[^/\n].*`).FindAllString(text, -1)
	require.NotEmpty(t, queries)
	const faulty = `{ span.causal.wait = } | select(`
	assert.Equal(t, []string{faulty}, node[[]string](t, "traceql.js", append(queries, faulty)...))
	checkNames(t, text)
}

func TestJaegerTakesTheLinkPatterns(t *testing.T) {
	binary := harness.Path(".tools", "bin", "jaeger")
	harness.Need(t, binary)
	text := read(t, "distro", "jaeger", "ui.json")
	require.True(t, json.Valid([]byte(text)))
	assert.Contains(t, text, "id=#{domain.id}&last=all", "with no time, the dashboard searches only the latest hour")
	checkNames(t, text)
	jaeger := harness.Background(t, nil, binary, "--config", harness.File(t, "jaeger.yaml", fmt.Sprintf(`
extensions:
  jaeger_storage: {backends: {store: {memory: {max_traces: 10}}}}
  jaeger_query: {storage: {traces: store}, http: {endpoint: %q}, grpc: {endpoint: %q}, ui: {config_file: %q}}
receivers: {nop: {}}
exporters: {nop: {}}
service:
  extensions: [jaeger_storage, jaeger_query]
  telemetry: {metrics: {level: none}}
  pipelines: {traces: {receivers: [nop], exporters: [nop]}}`, harness.FreeAddress(), harness.FreeAddress(), harness.Path("distro", "jaeger", "ui.json"))))
	require.NoError(t, jaeger.AwaitOutput("Everything is ready"))
}
