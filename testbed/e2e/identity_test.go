package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Two programs that do different things at the same time.
const (
	sleeper = `
with span("sleeper"): time.sleep(0.3)`
	worker = `
with span("worker"): compute(0.3)`
)

func assertBoth(t *testing.T, n *node, programs ...*harness.Process) (sleeperPID, workerPID string) {
	t.Helper()
	spans := n.finish(programs...)
	hasCause(t, spans, "sleeper", "sleep")
	hasCause(t, spans, "worker", "cpu.user")
	return spans["sleeper"].Text(attr.PID), spans["worker"].Text(attr.PID)
}

func TestNestedPIDNamespaces(t *testing.T) {
	// The collector is pid 1 of a namespace, and so is each program, one level down.
	script := `unshare -pf "$1" "$2" "$3" & unshare -pf "$1" "$2" "$4"; wait`
	harness.Need(t, harness.Python())
	out := filepath.Join(t.TempDir(), "spans.jsonl")
	p := harness.Background(t, nil, "unshare", "-pf", "--mount-proc", "--kill-child", harness.Underspan(), "run", "--out", out, "--",
		"sh", "-c", script, "sh", traced("")[0], traced("")[1], "assert os.getpid() == 1"+sleeper, "assert os.getpid() == 1"+worker)
	require.NoError(t, p.Wait())
	spans := byName(harness.Spans(t, out))
	hasCause(t, spans, "sleeper", "sleep")
	hasCause(t, spans, "worker", "cpu.user")
	assert.NotEqual(t, spans["sleeper"].Text(attr.PID), spans["worker"].Text(attr.PID))
	for _, span := range spans {
		assert.InDelta(t, 51, span.Number(attr.PID), 49, "pids are as the collector's namespace counts them")
	}
}

func TestTimeNamespaces(t *testing.T) {
	shifted := func(seconds string) []string {
		return []string{"unshare", "-T", "--monotonic=" + seconds, "--boottime=" + seconds}
	}
	n := newNode(t)
	n.start(ours(), append(shifted("86400"), harness.Underspan())...)
	assertBoth(t, n, n.program(sleeper), n.program(worker, shifted("3600")...))
}

// The code makes a provider of its own, with no pid, on another exporter.
const via = `
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GRPC
import http.client, socket
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
class UnixHTTP:
    def __init__(self, path): self.path = path
    def shutdown(self, *args, **kwargs): pass
    def export(self, spans):
        c = http.client.HTTPConnection("collector")
        c.sock = socket.socket(socket.AF_UNIX)
        c.sock.connect(self.path)
        c.request("POST", "/v1/traces", encode_spans(spans).SerializeToString(), {"Content-Type": "application/x-protobuf"})
        assert c.getresponse().status == 200
own = TracerProvider()
own.add_span_processor(BatchSpanProcessor(%s, schedule_delay_millis=600_000))
span = own.get_tracer("test").start_as_current_span
%s
own.shutdown()`

// On a Unix socket, all that sent in the last 100 ms are suspects, and a process that was busy at
// both ends of another's span fits it too. So the two spans are exported in turn.
const laterWorker = worker + `
gate()
time.sleep(0.2)`

func TestTheConnectionNamesTheProcess(t *testing.T) {
	for _, c := range []struct{ protocol, transport, exporter string }{
		{"http", "tcp", `OTLPSpanExporter("http://%s/v1/traces")`},
		{"grpc", "tcp", `GRPC("%s", insecure=True)`},
		{"http", "unix", `UnixHTTP("%s")`},
		{"grpc", "unix", `GRPC("unix://%s", insecure=True)`},
	} {
		t.Run(c.protocol+" over "+c.transport, func(t *testing.T) {
			n := newNode(t)
			if c.transport == "unix" {
				n.address = filepath.Join(n.dir, "otlp.sock")
			}
			n.server = fmt.Sprintf("%s: {endpoint: %q, transport: %s}", c.protocol, n.address, c.transport)
			n.start(ours())
			exporter := fmt.Sprintf(c.exporter, n.address)
			a, b := n.program(fmt.Sprintf(via, exporter, sleeper)), n.gated(fmt.Sprintf(via, exporter, laterWorker))
			require.NoError(t, a.Wait())
			n.openGate()
			sleeperPID, workerPID := assertBoth(t, n, b)
			assert.Equal(t, []string{strconv.Itoa(a.Process.Pid), strconv.Itoa(b.Process.Pid)}, []string{sleeperPID, workerPID})
		})
	}
}

func TestTheConnectionNamesAProcessInAnotherNetworkNamespace(t *testing.T) {
	n := newNode(t)
	near, far := filepath.Base(n.dir)+"-a", filepath.Base(n.dir)+"-b"
	ip := func(command string) {
		out, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput()
		require.NoError(t, err, "ip %s: %s", command, out)
	}
	for _, name := range []string{near, far} {
		ip("netns add " + name)
		t.Cleanup(func() { ip("netns delete " + name) })
	}
	ip("link add wire netns " + near + " type veth peer name wire netns " + far)
	for i, name := range []string{near, far} {
		ip(fmt.Sprintf("-n %s address add 192.0.2.%d/24 dev wire", name, i+1))
		ip("-n " + name + " link set wire up")
	}
	n.address = "192.0.2.1:4318"
	n.start(ours(), "ip", "netns", "exec", near, harness.Underspan())
	there := []string{"ip", "netns", "exec", far, "env", "NO_PID=1", "no_proxy=*"}
	assertBoth(t, n, n.program(sleeper, there...), n.program(worker, there...))
}

func TestAContainerIsNamed(t *testing.T) {
	n := newNode(t)
	n.start(ours())
	var programs []*harness.Process
	ids := map[string]string{}
	for name, code := range map[string]string{"sleeper": sleeper, "worker": worker} {
		command, id, err := harness.Container(filepath.Join(n.dir, name), nil, traced("assert os.getpid() == 1"+code)...)
		require.NoError(t, err)
		programs, ids[name] = append(programs, harness.Background(t, n.env(), command...)), id
	}
	assertBoth(t, n, programs...)
	spans := byName(harness.Spans(t, n.out))
	for name, id := range ids {
		has(t, spans, name, attr.Container, id)
		assert.Contains(t, spans[name].Text(attr.Cgroup), "/underspan-"+id)
	}
}

func TestAPidThatIsUsedAgainIsAnotherProcess(t *testing.T) {
	n := newNode(t)
	// In a namespace of their own, every child can be made to take the same pid.
	n.start(ours())
	descriptors := func() int {
		list, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.Process.Process.Pid))
		require.NoError(t, err)
		return len(list)
	}
	before := descriptors()
	script := `
i=0; while [ $i -lt 3000 ]; do /bin/true; i=$((i + 1)); done
for code in "$3" "$4"; do echo 99 >/proc/sys/kernel/ns_last_pid; "$1" "$2" "assert os.getpid() == 100$code" || exit; done`
	p := harness.Background(t, n.env(), "unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c", script, "sh", traced("")[0], traced("")[1], sleeper, worker)
	require.NoError(t, p.Wait())
	assert.NoError(t, n.Await(func() bool { return descriptors() <= before }), "short-lived processes must leave no descriptors")
	sleeperPID, workerPID := assertBoth(t, n)
	assert.NotEqual(t, sleeperPID, workerPID)
}

func TestWatchedTrafficIsUnchangedAndOnlyItsIdsAreRecorded(t *testing.T) {
	n := newNode(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	request := "POST /secret HTTP/1.1\r\nCookie: " + strings.Repeat("secret", 250) + "\r\nTraceParent: 00-" + trace + "-00f067aa0ba902b7-01\r\n\r\n" + strings.Repeat("secret", 5000)
	literal, err := json.Marshal(request)
	require.NoError(t, err)

	config := harness.File(t, "config.yaml", fmt.Sprintf(`
exporters: {file/raw: {path: %q}}
service: {pipelines: {traces/raw: {receivers: [ebpf], exporters: [file/raw]}}}`, n.out))
	p := harness.Background(t, nil, harness.Underspan(), "run", "--config", config, "--", harness.Python(), "-c",
		fmt.Sprintf(`import socket; socket.create_connection(("127.0.0.1", %d)).sendall(b%s)`, listener.Addr().(*net.TCPAddr).Port, literal))
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	got, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.NoError(t, p.Wait())
	assert.Equal(t, request, string(got))

	recorded := recordsIn(t, n.out)
	assert.True(t, bytes.Contains(recorded, []byte(trace)))
	assert.False(t, bytes.Contains(recorded, []byte("secret")))
}

func TestDoctorTurnsTheJoinMetricIntoAdvice(t *testing.T) {
	n := newNode(t)
	_, port, _ := net.SplitHostPort(harness.FreeAddress())
	n.metrics = "{readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: " + port + "}}}}]}"
	n.start(ours())
	// This collector stands for an agent that passes on another node's spans.
	require.NoError(t, n.program(fmt.Sprintf(strings.Replace(via, "TracerProvider()", `TracerProvider(resource=Resource({"host.name": "far", "process.pid": 1}))`, 1),
		`OTLPSpanExporter(headers={"User-Agent": "Collector/1 (linux/amd64)"})`, `
for _ in range(1000):
    with span("far"): pass`)).Wait())
	const advice = "come from other nodes"
	require.NoError(t, n.AwaitOutput(advice))
	out, err := exec.Command(harness.Underspan(), "doctor", "--metrics", "http://127.0.0.1:"+port+"/metrics").Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), "100.0%   join=none")
	assert.Contains(t, string(out), advice)
}
