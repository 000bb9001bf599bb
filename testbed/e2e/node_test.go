package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// node is a collector with the usual pipeline into a file, and the programs that
// send to it.
type node struct {
	t        *testing.T
	address  string
	dir, out string
	// server and metrics replace the settings of the OTLP server and of the
	// collector's own metrics.
	server, metrics  string
	gate             string
	*harness.Process // the collector
}

func newNode(t *testing.T) *node {
	t.Helper()
	harness.Need(t, harness.Python())
	n := &node{t: t, address: harness.FreeAddress(), dir: openDir(t)}
	n.out, n.gate = filepath.Join(n.dir, "spans.jsonl"), filepath.Join(n.dir, "gate")
	require.NoError(t, unix.Mkfifo(n.gate, 0o600))
	return n
}

// openDir returns a directory that any user can write to.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "underspan-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o777))
	return dir
}

// asNobody is the command that runs the collector with no privileges.
func asNobody(t *testing.T, capabilities ...string) []string {
	t.Helper()
	binary, err := os.ReadFile(harness.Underspan())
	require.NoError(t, err)
	path := filepath.Join(openDir(t), "underspan-core")
	harness.Executable(t, path, binary)
	command := []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	if list := strings.Join(capabilities, ",+"); list != "" {
		command = append(command, "--inh-caps=+"+list, "--ambient-caps=+"+list)
	}
	return append(command, path)
}

// ours makes a target of every process that the test starts.
func ours() string { return fmt.Sprintf("targets: {pids: [%d]}", os.Getpid()) }

// start takes the keys of the ebpf receiver, and the command of the collector.
func (n *node) start(ebpf string, command ...string) {
	n.t.Helper()
	// What a burst of start-up makes the governor shed depends on the machine's speed.
	if !strings.Contains(ebpf, "overhead_budget") {
		ebpf = "overhead_budget: 100%, " + ebpf
	}
	n.Process = harness.Collector(n.t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {%s}}
  ebpf: {control: {directory: %q}, %s}
processors: {causal: {}, batch: {timeout: 1h}}
exporters: {file: {path: %q, append: true}}
service:
  telemetry: {metrics: %s}
  pipelines: {traces: {receivers: [otlp, ebpf], processors: [causal, batch], exporters: [file]}}`,
		cmp.Or(n.server, fmt.Sprintf("http: {endpoint: %q}", n.address)), n.dir, ebpf, n.out, cmp.Or(n.metrics, "{level: none}")), command...)
}

func (n *node) env() []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + n.address, "GATE=" + n.gate}
}

func traced(code string) []string {
	return []string{harness.Python(), harness.Path("testbed", "e2e", "testdata", "traced.py"), code}
}

// program starts traced Python code, after any wrapper command.
func (n *node) program(code string, wrapper ...string) *harness.Process {
	n.t.Helper()
	return harness.Background(n.t, n.env(), append(wrapper, traced(code)...)...)
}

// gated starts code that calls gate(), and returns when it has.
func (n *node) gated(code string, wrapper ...string) *harness.Process {
	n.t.Helper()
	p := n.program(code, wrapper...)
	require.NoError(n.t, p.AwaitOutput("at the gate"))
	return p
}

func (n *node) openGate() { require.NoError(n.t, os.WriteFile(n.gate, nil, 0)) }

// finish waits for the programs, stops the collector, and returns the
// applications' spans by name.
func (n *node) finish(programs ...*harness.Process) map[string]explained.Span {
	n.t.Helper()
	for _, p := range programs {
		require.NoError(n.t, p.Wait())
	}
	require.NoError(n.t, n.Stop())
	return byName(harness.Spans(n.t, n.out))
}

func byName(spans []explained.Span) map[string]explained.Span {
	named := map[string]explained.Span{}
	for _, span := range spans {
		if !span.IsKernel {
			named[span.Name()] = span
		}
	}
	return named
}

func post(address string, traces ptrace.Traces) error {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	response, err := http.Post("http://"+address+"/v1/traces", "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the collector answered %s", response.Status)
	}
	return nil
}

// has asserts one attribute of a named span.
func has(t *testing.T, spans map[string]explained.Span, name, key, want string) {
	t.Helper()
	require.Contains(t, spans, name)
	assert.Equal(t, want, spans[name].Text(key), "%s of\n%s", key, harness.Describe(spans[name]))
}

func hasCause(t *testing.T, spans map[string]explained.Span, name, want string) {
	t.Helper()
	has(t, spans, name, attr.RootCause, want)
}

// A nap outlasts any wait for a CPU that a noisy machine adds to it.
const napping = `
with span("nap"): time.sleep(0.2)`
