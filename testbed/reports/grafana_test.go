package reports

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(harness.Path(path...))
	require.NoError(t, err)
	return string(content)
}

type grafanaPage struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat, RawSQL string }
	}
}

func grafanaPageOf(t *testing.T, name string) (b grafanaPage) {
	require.NoError(t, json.Unmarshal([]byte(read(t, "distro", "grafana", name+".json")), &b))
	return b
}

func get(t *testing.T, address string) (status int, body string) {
	t.Helper()
	response, err := http.Get(address)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

func TestDashboardsFitGrafanasSchema(t *testing.T) {
	cog.NewRuntime().RegisterPanelcfgVariant(timeseries.VariantConfig())
	cog.NewRuntime().RegisterPanelcfgVariant(table.VariantConfig())
	cog.NewRuntime().RegisterDataqueryVariant(prometheus.VariantConfig())
	paths, err := filepath.Glob(harness.Path("distro", "grafana", "*.json"))
	require.NoError(t, err)
	require.Len(t, paths, 4)
	// The SDK returns a list of faults even if that is empty, and so stops at a panel's first
	// query. The queries are therefore checked apart.
	faults := func(text string) (all string) {
		var raw map[string]any
		require.NoError(t, json.Unmarshal([]byte(text), &raw))
		note := func(err error) {
			if err != nil {
				all += err.Error()
			}
		}
		for _, panel := range raw["panels"].([]any) {
			targets, _ := panel.(map[string]any)["targets"].([]any)
			delete(panel.(map[string]any), "targets")
			for _, target := range targets {
				query, _ := json.Marshal(target)
				_, err := cog.StrictUnmarshalDataquery(query, "")
				note(err)
			}
		}
		rest, _ := json.Marshal(raw)
		var d dashboard.Dashboard //nolint:staticcheck // its successor is only for the newest Grafana
		note(d.UnmarshalJSONStrict(rest))
		note(d.Validate())
		return all
	}
	for _, path := range paths {
		text := read(t, "distro", "grafana", filepath.Base(path))
		assert.Empty(t, faults(text), path)
		for _, key := range []string{"showLegend", "fillOpacity", "legendFormat", "gridPos", "includeAll"} {
			if strings.Contains(text, key) {
				assert.Contains(t, faults(strings.ReplaceAll(text, key, "misspelt")), "misspelt", "%s in %s", key, path)
			}
		}
	}
}

// quiet are the panels for which nothing here makes trouble. Their names are held to the manual.
var quiet = []string{"Throttled", "fsync, p99", "Waits for files", "Block requests, p99", "Stalls for memory, p99", "TCP retransmits"}

func TestDashboardsOnPrometheus(t *testing.T) {
	full := harness.Full()
	harness.Need(t, full, harness.Python(), "/usr/bin/prometheus")
	otlp, own := harness.FreeAddress(), harness.FreeAddress()
	ownHost, ownPort, _ := strings.Cut(own, ":")
	agent := fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf/exponential: {targets: {pids: [%d]}, overhead_budget: 100%%, control: {enabled: false}, metrics: {interval: 1s}}
  ebpf/explicit: {targets: {pids: [%[2]d]}, overhead_budget: 100%%, control: {enabled: false}, metrics: {interval: 1s, histograms: explicit}}
processors: {causal: {}}
connectors: {evidence: {metrics: {interval: 1s}}}
service:
  telemetry: {metrics: {readers: [{pull: {exporter: {prometheus: {host: %s, port: %s}}}}]}}
  pipelines:
    traces: {receivers: [otlp, ebpf/explicit], processors: [causal], exporters: [evidence]}
    metrics/exponential: {receivers: [ebpf/exponential, evidence], exporters: [otlp_grpc/exponential]}
    metrics/explicit: {receivers: [ebpf/explicit, evidence], exporters: [otlp_grpc/explicit]}
exporters:
`, otlp, os.Getpid(), ownHost, ownPort)
	// Each form of histogram has its own receiver, gateway and server.
	var servers []string
	for _, form := range []string{"exponential", "explicit"} {
		gateway, exporter, server := harness.FreeAddress(), harness.FreeAddress(), harness.FreeAddress()
		agent += fmt.Sprintf("  otlp_grpc/%s: {endpoint: %q, tls: {insecure: true}}\n", form, gateway)
		harness.Collector(t, fmt.Sprintf(`
receivers: {otlp: {protocols: {grpc: {endpoint: %q}}}}
exporters: {prometheus: {endpoint: %q}}
service: {pipelines: {metrics: {receivers: [otlp], exporters: [prometheus]}}}`, gateway, exporter), full)
		args := []string{"/usr/bin/prometheus", "--web.listen-address", server, "--storage.tsdb.path", t.TempDir(), "--config.file", harness.File(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs: [{job_name: underspan, honor_labels: true, static_configs: [{targets: [%q, %q]}]}]`, exporter, own))}
		if form == "exponential" {
			args = append(args, "--enable-feature=native-histograms")
		}
		// Its collector must run often enough to show.
		require.NoError(t, harness.Background(t, []string{"GOGC=10"}, args...).AwaitOutput("ready to receive web requests"))
		servers = append(servers, "http://"+server)
	}
	harness.Collector(t, agent)
	// This test is about the panels' queries. Frequent exports give their rates a figure sooner.
	harness.Background(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp, "OTEL_BSP_SCHEDULE_DELAY=200", "TMPDIR=" + t.TempDir()}, harness.Python(), "testdata/shop.py", "locked", "100000")

	manual, deadline := read(t, "docs", "metrics.md"), time.Now().Add(harness.MaxWait)
	fill := strings.NewReplacer("$__rate_interval", "5m", "$service", ".*", "$node", ".*", "$collector", ".*")
	check := func(title, query string, labels []string, mayBeEmpty bool) {
		for _, server := range servers {
			for ; ; time.Sleep(200 * time.Millisecond) {
				status, body := get(t, server+"/api/v1/query?query="+url.QueryEscape(fill.Replace(query)))
				require.Equal(t, http.StatusOK, status, "%s: %s", title, body)
				if mayBeEmpty || regexp.MustCompile(`"value":\[[\d.]+,"\d`).MatchString(body) && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(body, `"`+label+`":`) }) {
					break
				} else if !assert.True(t, time.Now().Before(deadline), "%s has no figure, or not its labels %v: %s", title, labels, body) {
					break
				}
			}
		}
	}
	for _, name := range []string{"causes", "kernel", "health"} {
		b := grafanaPageOf(t, name)
		for _, v := range b.Templating.List[1:] {
			parts := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(v.Query)
			check(v.Name, parts[1], parts[2:], false)
		}
		for _, panel := range b.Panels {
			for _, target := range panel.Targets {
				labels := slices.DeleteFunc(regexp.MustCompile(`{{\w+}}`).FindAllString(target.LegendFormat, -1), func(label string) bool { return label == "{{unexplained}}" })
				for n := range labels {
					labels[n] = strings.Trim(labels[n], "{}")
				}
				check(panel.Title, target.Expr, labels, slices.Contains(quiet, panel.Title))
				if slices.Contains(quiet, panel.Title) {
					metric := regexp.MustCompile(`\((\w+){`).FindStringSubmatch(target.Expr)[1]
					assert.Contains(t, manual, "`"+metric+"`")
					for _, label := range labels {
						assert.Regexp(t, "`"+strings.ReplaceAll(label, "_", "[._]")+"`", manual)
					}
				}
			}
		}
	}
}
