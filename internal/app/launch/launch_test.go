package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/otelcol"
)

func TestOverlay(t *testing.T) {
	const pipelines = "service::pipelines::"
	self := fmt.Sprintf("map[pids:[%d]]", os.Getpid())
	for name, c := range map[string]struct {
		yaml, out string
		want      map[string]string // as fmt prints them
	}{
		"nothing": {"{}", "", map[string]string{
			pipelines + "traces/run":          "map[exporters:[run_summary] processors:[causal] receivers:[otlp ebpf]]",
			pipelines + "logs/run::exporters": "[nop/run]", pipelines + "metrics/run::exporters": "[nop/run]",
			"service::telemetry::metrics::level": "none", "service::telemetry::logs::level": "warn",
		}},
		"exporters alone": {"exporters: {debug: }", "f.jsonl", map[string]string{
			pipelines + "traces/run::exporters": "[run_summary file/run debug]", "exporters::file/run::path": "f.jsonl",
		}},
		"business rules alone": {"processors: {domain: {presets: [payments]}}", "", map[string]string{
			pipelines + "traces/run::processors": "[causal domain]",
		}},
		"business rules beside a pipeline": {`
processors: {domain/loose: , domain/placed: }
service: {pipelines: {traces: {processors: [memory_limiter, batch, domain/placed], exporters: [debug]}}}`, "", map[string]string{
			pipelines + "traces::processors": "[memory_limiter causal domain/loose batch domain/placed]",
		}},
		"a node's whole config": {`
receivers:
  otlp/in: {protocols: {grpc: {endpoint: "0.0.0.0:4317"}}}
  ebpf/all: {buffer_kib: 64, targets: {executables: [nginx]}}
processors: {causal: {explain_above: 1s}}
service:
  telemetry: {logs: {level: debug}}
  pipelines:
    traces: {receivers: [otlp/in, ebpf/all], processors: [memory_limiter, batch], exporters: [debug]}
    traces/second: {receivers: [otlp/in], processors: [causal/own], exporters: [debug]}
    metrics: {receivers: [hostmetrics], exporters: [debug]}`, "", map[string]string{
			pipelines + "traces":        "map[exporters:[debug run_summary] processors:[memory_limiter causal batch] receivers:[otlp ebpf]]",
			pipelines + "traces/second": "map[exporters:[debug] processors:[causal/own] receivers:[otlp ebpf]]",
			pipelines + "metrics":       "<nil>", pipelines + "traces/run": "<nil>", "receivers::otlp/in": "<nil>", "receivers::ebpf/all": "<nil>",
			"receivers::ebpf::buffer_kib": "64", "processors::causal::explain_above": "1s", "service::telemetry::logs::level": "debug",
		}},
		"a connector": {`
connectors: {spanmetrics: }
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [spanmetrics]}
    metrics: {receivers: [spanmetrics, hostmetrics], exporters: [debug]}`, "", map[string]string{
			pipelines + "metrics::receivers": "[spanmetrics]", pipelines + "metrics/run::receivers": "[otlp]",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			retrieved, err := confmap.NewRetrievedFromYAML([]byte(c.yaml))
			require.NoError(t, err)
			conf, err := retrieved.AsConf()
			require.NoError(t, err)
			require.NoError(t, (&overlay{grpc: "127.0.0.1:1", http: "127.0.0.1:2", out: c.out}).Convert(t.Context(), conf))
			c.want["receivers::ebpf::targets"] = self
			c.want["receivers::otlp::protocols"] = "map[grpc:map[endpoint:127.0.0.1:1] http:map[endpoint:127.0.0.1:2]]"
			for key, want := range c.want {
				assert.Equal(t, want, fmt.Sprint(conf.Get(key)), key)
			}
		})
	}
}

func TestEnvironment(t *testing.T) {
	const otlp = "OTEL_EXPORTER_OTLP_"
	for _, c := range []struct {
		given string
		grpc  bool
		want  map[string]string
	}{
		{"HOME=/root", false, map[string]string{"HOME": "/root", otlp + "ENDPOINT": "http://127.0.0.1:2", otlp + "PROTOCOL": "http/protobuf", "no_proxy": ""}},
		{otlp + "PROTOCOL=http/json", true, map[string]string{otlp + "ENDPOINT": "http://127.0.0.1:1", otlp + "PROTOCOL": "grpc"}},
		{otlp + "TRACES_ENDPOINT=x " + otlp + "CERTIFICATE=x " + otlp + "TIMEOUT=5", false, map[string]string{otlp + "TRACES_ENDPOINT": "", otlp + "CERTIFICATE": "", otlp + "TIMEOUT": "5"}},
		{"HTTP_PROXY=x", false, map[string]string{"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}},
		{"all_proxy=x NO_PROXY=corp", false, map[string]string{"no_proxy": "corp,127.0.0.1", "NO_PROXY": "corp,127.0.0.1"}},
		{"https_proxy=x", true, map[string]string{"no_proxy": "127.0.0.1"}},
		{"http_proxy=x no_proxy=* NO_PROXY=corp", false, map[string]string{"no_proxy": "*", "NO_PROXY": "corp,127.0.0.1"}},
	} {
		got := map[string]string{}
		for _, entry := range environment(strings.Fields(c.given), &overlay{grpc: "127.0.0.1:1", http: "127.0.0.1:2"}, c.grpc) {
			name, value, _ := strings.Cut(entry, "=")
			got[name] = value // the last counts, as for os/exec
		}
		for name, want := range c.want {
			assert.Equal(t, want, got[name], "%s, given %s", name, c.given)
		}
	}
}

func TestSuperviseGivesTheStatusAsAShellDoes(t *testing.T) {
	for script, want := range map[string]int{"true": 0, "exit 3": 3, "kill -TERM $$": 143} {
		status, err := Supervise(exec.Command("/bin/sh", "-c", script))
		require.NoError(t, err)
		assert.Equal(t, want, status, script)
	}
}

func TestARunFailsBeforeItsCollectorStarts(t *testing.T) {
	dir := t.TempDir()
	for want, o := range map[int]Options{
		statusNotFound:      {Command: []string{filepath.Join(dir, "absent")}},
		statusNotExecutable: {Command: []string{dir}},
		statusFailed:        {Command: []string{"/bin/true"}, Out: dir},
	} {
		status, err := Run(otelcol.CollectorSettings{}, o)
		require.ErrorContains(t, err, dir)
		assert.Equal(t, want, status)
	}
}
