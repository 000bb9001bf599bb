package prometheus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

const prometheus, promtool = "/usr/bin/prometheus", "/usr/bin/promtool"

var rules, manual = harness.Path("distro", "alerts", "underspan.rules.yaml"), harness.Path("docs", "metrics.md")

type server struct {
	*harness.Process
	t       *testing.T
	address string
}

func start(t *testing.T, target string, honor bool, flags ...string) *server {
	address := harness.FreeAddress()
	config := harness.File(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: underspan, honor_labels: %t, static_configs: [{targets: [%q]}]}]`, rules, honor, target))
	return &server{harness.Background(t, nil, append([]string{prometheus, "--config.file", config, "--web.listen-address", address, "--storage.tsdb.path", t.TempDir()}, flags...)...), t, address}
}

// get leaves the answer as it is while the server is not ready.
func (s *server) get(path string, query url.Values, answer any) {
	if response, err := http.Get("http://" + s.address + "/api/v1/" + path + "?" + query.Encode()); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&struct{ Data any }{answer})
	}
}

// await returns the value of an expression, once it has one.
func (s *server) await(expression string) float64 {
	s.t.Helper()
	var answer struct{ Result []struct{ Value [2]any } }
	require.NoError(s.t, s.Await(func() bool {
		s.get("query", url.Values{"query": {expression}}, &answer)
		return len(answer.Result) > 0
	}), expression)
	value, err := strconv.ParseFloat(answer.Result[0].Value[1].(string), 64)
	require.NoError(s.t, err)
	s.t.Log(expression, "is", value)
	return value
}

func TestPrometheusScrapesTheMetricsAndAnAlertFires(t *testing.T) {
	harness.Need(t, prometheus)
	self, err := os.Executable()
	require.NoError(t, err)
	otlp, exponential, explicit := harness.FreeAddress(), harness.FreeAddress(), harness.FreeAddress()
	servers := map[string]*server{
		"native":   start(t, exponential, true, "--enable-feature=native-histograms,exemplar-storage"),
		"plain":    start(t, exponential, false, "--enable-feature=exemplar-storage"),
		"explicit": start(t, explicit, true),
	}
	// This test is about scraping. Frequent exports let each scrape see the counters rise.
	service := harness.Background(t, []string{"UNDERSPAN_ROLE=service", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_BSP_SCHEDULE_DELAY=200"}, self)
	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {targets: {pids: [%d]}, control: {enabled: false}, overhead_budget: 100%%, metrics: {interval: 1s}}
  ebpf/explicit: {targets: {pids: [%[2]d]}, control: {enabled: false}, overhead_budget: 100%%, metrics: {interval: 1s, histograms: explicit}}
processors: {causal: {}}
connectors: {evidence: {metrics: {interval: 1s}}}
exporters:
  prometheus: {endpoint: %q, enable_open_metrics: true}
  prometheus/explicit: {endpoint: %q}
service:
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [evidence]}
    metrics: {receivers: [ebpf, evidence], exporters: [prometheus]}
    metrics/explicit: {receivers: [ebpf/explicit], exporters: [prometheus/explicit]}`, otlp, service.Process.Pid, exponential, explicit), "env", "UNDERSPAN_ROLE=collector", self)

	documented, err := os.ReadFile(manual)
	require.NoError(t, err)
	for name, s := range servers {
		t.Log("With the server", name)
		s.await(`ALERTS{alertname="UnderspanResourceExhausted", alertstate="firing", severity="critical", error_type="ENOSPC", kernel_syscall_name="write"}`)
		s.await(`underspan:runqueue_delay_seconds:mean2m > 0`)
		s.await(`underspan:gc_pause_seconds:rate2m > 0`)
		s.await(`underspan:syscalls:rate5m{kernel_syscall_name="clock_nanosleep"} > 0`)

		var loaded struct {
			Groups []struct {
				Rules []struct{ Name, LastError string }
			}
		}
		s.get("rules", nil, &loaded)
		require.NotEmpty(t, loaded.Groups)
		for _, group := range loaded.Groups {
			for _, rule := range group.Rules {
				assert.Empty(t, rule.LastError, rule.Name)
			}
		}
		var names []string
		s.get("label/__name__/values", url.Values{"match[]": {`{otel_scope_name=~"underspan.*", __name__!~"ALERTS.*|underspan:.*"}`}}, &names)
		assert.Greater(t, len(names), 15)
		for _, name := range names {
			assert.True(t, strings.Contains(string(documented), "`"+family(name)+"`") || strings.Contains(string(documented), "`"+name+"`"), "the manual lacks %s", name)
		}
	}

	// The median is within a bucket of the nap, and a busy machine only lengthens that.
	const naps = `{kernel_syscall_name="clock_nanosleep"}`
	native, plain := servers["native"], servers["plain"]
	native.await(`histogram_quantile(0.5, kernel_syscall_duration_seconds` + naps + `) > 0.09 < 0.12`)
	servers["explicit"].await(`histogram_quantile(0.5, kernel_syscall_duration_seconds_bucket` + naps + `) > 0.0625 < 0.125`)
	native.await(`kernel_syscall_count_total{service_name="shop", job="shop"}`)

	for _, s := range []*server{native, plain} {
		s.await(`causal_time_lost_seconds_total{causal_root_cause="sleep"} / causal_verdicts_total > 0.05`)
		var series []struct {
			Exemplars []struct{ Labels map[string]string }
		}
		require.NoError(t, s.Await(func() bool {
			s.get("query_exemplars", url.Values{"query": {"causal_time_lost_seconds_total"}}, &series)
			return len(series) > 0
		}))
		assert.Regexp(t, "^[0-9a-f]{32}$", series[0].Exemplars[0].Labels["trace_id"])
	}
	for line := range strings.Lines(collector.Output()) {
		// Prometheus hangs up on a scrape that outlasts its interval.
		if !strings.Contains(line, "error encoding and sending metric family") || !strings.Contains(line, "write tcp") {
			assert.NotContains(t, line, "\terror\t")
		}
	}
}

func family(name string) string {
	for _, suffix := range []string{"_bucket", "_sum", "_count"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}
