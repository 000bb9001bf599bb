package hostile

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// This is Debian's own Python, which every user may run.
const python = "/usr/bin/python3"

// Users that no machine has.
const alice, mallory, agent = 64001, 64002, 64003

// node is a collector that writes to a file, and a directory that all its tenants may use.
type node struct {
	t                *testing.T
	dir, out         string
	http, grpc, side string // side is a second HTTP server
	*harness.Process
}

func newNode(t *testing.T) *node {
	t.Helper()
	harness.Need(t, python)
	dir, err := os.MkdirTemp("", "underspan-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o777))
	return &node{
		t: t, dir: dir, out: filepath.Join(dir, "spans.jsonl"),
		http: harness.FreeAddress(), grpc: harness.FreeAddress(), side: harness.FreeAddress(),
	}
}

// share copies a file to where any user can read it.
func (n *node) share(path string) string {
	n.t.Helper()
	shared := filepath.Join(n.dir, filepath.Base(path))
	if _, err := os.Stat(shared); err != nil {
		content, err := os.ReadFile(path)
		require.NoError(n.t, err)
		require.NoError(n.t, os.WriteFile(shared, content, 0o755))
	}
	return shared
}

// as is the wrapper that runs a command as a user, with only some capabilities.
func as(user int, capabilities ...string) []string {
	command := []string{"setpriv", "--reuid=" + strconv.Itoa(user), "--regid=" + strconv.Itoa(user), "--clear-groups"}
	if list := strings.Join(capabilities, ",+"); list != "" {
		command = append(command, "--inh-caps=+"+list, "--ambient-caps=+"+list)
	}
	return command
}

// start watches what the test starts. It takes more keys for ebpf and causal, and a wrapper command.
func (n *node) start(ebpf, causal string, wrapper ...string) {
	n.t.Helper()
	command := []string{harness.Underspan()}
	if wrapper != nil {
		command = append(wrapper, n.share(command[0]))
	}
	n.Process = harness.Collector(n.t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}, grpc: {endpoint: %q}}}
  otlp/side: {protocols: {http: {endpoint: %q}}}
  ebpf: {targets: {pids: [%d]}, overhead_budget: 100%%, control: {directory: %q}, %s}
processors: {causal: {max_wait: 10s, %s}}
exporters: {file: {path: %q, append: true}}
service: {pipelines: {traces: {receivers: [otlp, otlp/side, ebpf], processors: [causal], exporters: [file]}}}`,
		n.http, n.grpc, n.side, os.Getpid(), n.control(), ebpf, causal, n.out), command...)
}

func (n *node) control() string { return filepath.Join(n.dir, "control") }

func (n *node) tenant(args ...string) []string {
	return slices.Concat([]string{python, n.share(harness.Path("testbed", "hostile", "testdata", "tenant.py"))}, args)
}

// run returns once a command has succeeded.
func (n *node) run(command ...[]string) *harness.Process {
	n.t.Helper()
	p := harness.Background(n.t, nil, slices.Concat(command...)...)
	require.NoError(n.t, p.Wait())
	return p
}

// victim has a user wait for a lock on a secret file. It returns the resource that names the process, and its span.
func (n *node) victim(user int) (resource, span string) {
	n.t.Helper()
	p := n.run(as(user), n.tenant("wait", filepath.Join(n.dir, "secret.db")))
	return fmt.Sprintf(`{"process.pid": "%d"}`, p.Process.Pid), p.Output()
}

// finish stops the collector, and returns each trace by the name of its first span.
func (n *node) finish() map[string][]explained.Span {
	n.t.Helper()
	require.NoError(n.t, n.Stop())
	traces, names := map[string][]explained.Span{}, map[[16]byte]string{}
	for _, span := range harness.Spans(n.t, n.out) {
		if names[span.TraceID()] == "" {
			names[span.TraceID()] = span.Name()
		}
		traces[names[span.TraceID()]] = append(traces[names[span.TraceID()]], span)
	}
	return traces
}

func text(trace []explained.Span) (all string) {
	for _, span := range trace {
		all += fmt.Sprintln(span.Name(), span.Attributes().AsRaw())
	}
	return all
}

func post(t *testing.T, address string, traces ptrace.Traces) {
	t.Helper()
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, postBytes(t, address, "application/x-protobuf", body))
}

func postBytes(t *testing.T, address, kind string, body []byte) int {
	t.Helper()
	response, err := (&http.Client{Timeout: harness.MaxWait}).Post("http://"+address+"/v1/traces", kind, bytes.NewReader(body))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}
