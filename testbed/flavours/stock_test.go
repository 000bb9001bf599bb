//go:build full

package flavours

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/underspan/underspan/testbed/internal/harness"
)

var buildStock sync.Once

// stock is generated and compiled by the builder. It takes its libraries' versions from our
// go.mod, so that they are compiled once and any difference is our doing.
func stock(t *testing.T) string {
	harness.Need(t, builder(), harness.Full())
	buildStock.Do(func() {
		require.NoError(t, os.MkdirAll(harness.Path("_build"), 0o755))
		succeed(t, in(harness.Path(), builder(), "--config", "testbed/flavours/testdata/stock.yaml", "--skip-get-modules"))
	})
	return harness.Path("_build", "stock", "otelcol-stock")
}

const rounds = 12

// carry sends the same batches by gRPC, protobuf and JSON in turn. It returns what the file
// exporters wrote and what an OTLP back end got, by name.
func carry(t *testing.T, command ...string) map[string]string {
	var mu sync.Mutex
	got := map[string]string{}
	backEnd := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		got[r.URL.Path] += string(body)
	}))
	defer backEnd.Close()
	grpcAddress, httpAddress, dir := harness.FreeAddress(), harness.FreeAddress(), t.TempDir()
	collector := harness.Collector(t, fmt.Sprintf(`
receivers: {otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}}
processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2000}
  attributes: {actions: [{key: secret, action: hash}]}
  filter: {trace_conditions: [span.name == "noise"], metric_conditions: [metric.name == "noise"], log_conditions: [log.body == "noise"]}
  transform:
    trace_statements: ['set(span.attributes["seen"], true)']
    metric_statements: ['set(datapoint.attributes["seen"], true)']
    log_statements: ['set(log.attributes["seen"], true)']
  batch: {timeout: 1h, send_batch_size: 50, send_batch_max_size: 50}
exporters:
  file/traces: {path: %[3]s/traces}
  file/metrics: {path: %[3]s/metrics}
  file/logs: {path: %[3]s/logs}
  otlphttp: {endpoint: %[4]q, compression: none, sending_queue: {enabled: false}}
service:
  pipelines:
    traces: {receivers: [otlp], processors: &all [memory_limiter, attributes, filter, transform, batch], exporters: [file/traces, otlphttp]}
    metrics: {receivers: [otlp], processors: *all, exporters: [file/metrics, otlphttp]}
    logs: {receivers: [otlp], processors: *all, exporters: [file/logs, otlphttp]}`, grpcAddress, httpAddress, dir, backEnd.URL), command...)

	conn, err := grpc.NewClient(grpcAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	random := telemetry{rand.New(rand.NewPCG(3, 4))}
	for round := range rounds {
		traces, metrics := ptraceotlp.NewExportRequestFromTraces(random.traces()), pmetricotlp.NewExportRequestFromMetrics(random.metrics())
		logs := plogotlp.NewExportRequestFromLogs(random.logs())
		if round%3 > 0 {
			for signal, request := range map[string]request{"traces": traces, "metrics": metrics, "logs": logs} {
				post(t, "http://"+httpAddress+"/v1/"+signal, request, round%3 == 1)
			}
			continue
		}
		_, err = ptraceotlp.NewGRPCClient(conn).Export(t.Context(), traces)
		require.NoError(t, err)
		_, err = pmetricotlp.NewGRPCClient(conn).Export(t.Context(), metrics)
		require.NoError(t, err)
		_, err = plogotlp.NewGRPCClient(conn).Export(t.Context(), logs)
		require.NoError(t, err)
	}
	require.NoError(t, collector.Stop())
	mu.Lock()
	defer mu.Unlock()
	for _, signal := range []string{"traces", "metrics", "logs"} {
		got[signal] = contents(t, filepath.Join(dir, signal))
	}
	return got
}

type request interface {
	MarshalJSON() ([]byte, error)
	MarshalProto() ([]byte, error)
}

func post(t *testing.T, url string, r request, json bool) {
	marshal, kind := r.MarshalProto, "application/x-protobuf"
	if json {
		marshal, kind = r.MarshalJSON, "application/json"
	}
	body, err := marshal()
	require.NoError(t, err)
	response, err := http.Post(url, kind, bytes.NewReader(body))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func TestTheSameTelemetryComesOut(t *testing.T) {
	want, got := carry(t, stock(t)), carry(t, harness.Full())
	require.Len(t, want, 6)
	for name, text := range want {
		assert.Equal(t, rounds*(perBatch-1), strings.Count(text, "seen"), name)
		assert.True(t, text == got[name], "%s differs", name)
	}

	// These spans come from no watched process, so all that the slow ones gain is a word on that.
	got = carry(t, harness.Full(), "--explain", "--set", fmt.Sprintf("receivers.ebpf.targets.pids=[%d]", os.Getpid()))
	ours := regexp.MustCompile(`\{"key":"(causal|kernel)\.[^"]*","value":\{[^{}]*\}\},`)
	unexplained := strings.Count(got["traces"], `"causal.unexplained"`)
	assert.Positive(t, unexplained)
	assert.Less(t, unexplained, rounds*(perBatch-1), "healthy spans gain nothing")
	got["traces"] = ours.ReplaceAllString(got["traces"], "")
	for _, name := range []string{"traces", "metrics", "logs", "/v1/metrics", "/v1/logs"} {
		assert.True(t, want[name] == got[name], "%s differs with --explain", name)
	}
}

const plain = `
receivers: {otlp: {protocols: {grpc: , http: }}}
processors: {batch: {timeout: "${env:LINGER:-1h}"}}
exporters: {nop: }
extensions: {health_check: }
service: {extensions: [health_check], pipelines: {traces: {receivers: [otlp], processors: [batch], exporters: [nop]}}}`

func TestTheSameCommandLine(t *testing.T) {
	file := harness.File(t, "config.yaml", plain)
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(file))))
	defer server.Close()
	// What is left out is the lists of a build's types and gates, and the notes that follow the Collector's error.
	ourOwn := regexp.MustCompile(`valid (values|gates): .*|(?s:Note: .*)|otelcol-stock|underspan`)
	outcome := func(binary string, args []string) (string, int) {
		cmd := exec.Command(binary, args...)
		var stdout, stderr strings.Builder
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "LINGER=7s", "WHOLE="+plain), &stdout, &stderr
		err := cmd.Run()
		require.NotNil(t, cmd.ProcessState, "%v", err)
		return ourOwn.ReplaceAllString("stdout: "+stdout.String()+"\nstderr: "+stderr.String(), ""), cmd.ProcessState.ExitCode()
	}
	for _, c := range []struct {
		status int
		shows  string
		args   []string
	}{
		{0, "", []string{"validate", "--config", file}},
		{0, "timeout: 7s", []string{"print-config", "--config=file:" + file}},
		{0, "timeout: 7s", []string{"print-config", "--config", "env:WHOLE", "--mode", "unredacted"}},
		{0, `"batch"`, []string{"print-config", "--config", server.URL + "/config.yaml", "--format", "json"}},
		{0, "timeout: 9s", []string{"print-config", "--set", "processors.batch.timeout=9s", "--config", file, "--config", "yaml:processors::batch::timeout: 8s"}},
		{0, "Stage", []string{"featuregate", "service.profilesSupport"}},
		{0, "", []string{"validate", "--feature-gates", "service.profilesSupport", "--config", file}},
		{1, "at least one config", nil},
		{1, "unknown flag", []string{"--colour"}},
		{1, "unknown command", []string{"zzzzzz"}},
		{1, "no such feature gate", []string{"--feature-gates", "none", "--config", file}},
		{1, "missing equal sign", []string{"--set", "a", "--config", file}},
		{1, "no such file", []string{"--config", file + ".gone"}},
		{1, "unsupported scheme", []string{"--config", "vault:secret"}},
		{1, "YAML", []string{"--config", "yaml:a: [b"}},
		{1, "invalid keys", []string{"--config", file, "--set", "processors.batch.size=1"}},
		{1, "unknown type", []string{"--config", file, "--set", "exporters.datadog="}},
		{1, "not configured", []string{"validate", "--config", file, "--set", "service.pipelines.traces.exporters=[file]"}},
	} {
		want, wantStatus := outcome(stock(t), c.args)
		got, status := outcome(harness.Full(), c.args)
		assert.Equal(t, want, got, c.args)
		assert.Equal(t, []int{c.status, c.status}, []int{wantStatus, status}, c.args)
		assert.Contains(t, got, c.shows, c.args)
	}
}

// live runs a collector on its default ports, in a network of its own, through a reload and up to
// a signal. It returns the ports, the series of its own metrics, and its log's messages.
func live(t *testing.T, binary string, end syscall.Signal) (ports, series, messages []string) {
	file := harness.File(t, "config.yaml", strings.Replace(plain, "http: ", "", 1))
	p := harness.Background(t, nil, harness.Reloadable("unshare", "-n", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", binary, "--config", file)...)
	pid := strconv.Itoa(p.Process.Pid)
	inside := func(command ...string) string {
		out, _ := exec.Command("nsenter", append([]string{"-t", pid, "-n"}, command...)...).Output()
		return string(out)
	}
	require.NoError(t, p.AwaitOutput("Everything is ready"))
	require.NoError(t, os.WriteFile(file, []byte(plain), 0o644))
	require.NoError(t, p.Reload())

	inside("curl", "-s", "--noproxy", "*", "-H", "Content-Type: application/json", "-d", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"a"}]}]}]}`, "localhost:4318/v1/traces")
	var metrics string
	require.NoError(t, p.Await(func() bool {
		metrics = inside("curl", "-s", "--noproxy", "*", "localhost:8888/metrics")
		return strings.Contains(metrics, "otelcol_receiver_accepted_spans")
	}))
	series = distinct(`(?m)^(otelcol_\w+(?:\{.*\})?) `, metrics)
	ports = distinct(`(\S+:\d+) `, inside("ss", "-Hltun"))
	require.NoError(t, p.Process.Signal(end))
	require.NoError(t, p.Wait())
	return ports, series, distinct(`(?m)^\S+\t(\w+\t)\S+\t([^\t]*)`, strings.ReplaceAll(p.Output(), filepath.Base(binary)+"...", ""))
}

func distinct(pattern, text string) (list []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		list = append(list, strings.Join(match[1:], ""))
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func TestTheSamePortsSignalsAndOwnTelemetry(t *testing.T) {
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		wantPorts, wantSeries, wantMessages := live(t, stock(t), end)
		ports, series, messages := live(t, harness.Full(), end)
		assert.Equal(t, []string{"127.0.0.1:13133", "127.0.0.1:4317", "127.0.0.1:4318", "127.0.0.1:8888"}, wantPorts)
		assert.Equal(t, wantPorts, ports)
		assert.Equal(t, wantSeries, series)
		assert.Equal(t, wantMessages, messages)
		assert.Contains(t, messages, "info\tShutdown complete.")
	}
}
