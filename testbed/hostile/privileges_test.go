package hostile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// usual lists the capabilities that the systemd unit and the chart grant.
var usual = []string{"bpf", "perfmon", "sys_ptrace"}

func (n *node) underspan(args ...string) []string {
	return append([]string{n.share(harness.Underspan())}, args...)
}

// explains has a victim's span posted under a name.
func (n *node) explains(name string) {
	resource, span := n.victim(alice)
	n.run(as(alice), n.tenant("post", n.http, name, resource, span))
}

func TestRootGivesUpAllButTheListedCapabilitiesAndStillReattachesAndReloads(t *testing.T) {
	n := newNode(t)
	n.start("keep_capabilities: [BPF, PERFMON]", "")
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", n.Process.Process.Pid))
	require.NoError(t, err)
	require.Greater(t, len(threads), 1)
	for _, path := range threads {
		if status, err := os.ReadFile(path); err == nil { // a thread may have ended
			kept := fmt.Sprintf("%016x", 1<<unix.CAP_BPF|1<<unix.CAP_PERFMON)
			assert.Subset(t, strings.Split(string(status), "\n"), []string{"CapPrm:\t" + kept, "CapEff:\t" + kept, "NoNewPrivs:\t1"})
		}
	}
	for _, command := range []string{"stop", "start"} {
		n.run(n.underspan("control", "--directory", n.control(), command))
	}
	n.explains("attached again")
	require.NoError(t, n.Process.Process.Signal(syscall.SIGHUP))
	require.NoError(t, n.Await(func() bool { return strings.Count(n.Output(), "Everything is ready") == 2 }))
	n.explains("loaded again")
	assertReveals(t, n.finish(), "attached again", "loaded again")
	assert.NotContains(t, n.Output(), "did not load")
}

func TestProbesNeedNoTracefsNorSymbolsNorCgroupMount(t *testing.T) {
	n := newNode(t)
	hide := `for dir in /sys/kernel/tracing /sys/kernel/debug /sys/fs/cgroup; do [ ! -d $dir ] || mount -t tmpfs none $dir || exit; done`
	n.start("", "", "unshare", "--mount", "--cgroup", "sh", "-c", hide+`; mount --bind /dev/null /proc/kallsyms && exec "$@"`, "sh")
	secret := filepath.Join(n.dir, "secret.db")
	command, id := n.inContainer("victim", n.tenant("wait", secret)...)
	n.run(n.tenant("post", n.http, "boxed", fmt.Sprintf(`{"process.pid": "1", "container.id": %q}`, id), n.run(command).Output()))
	traces := n.finish()
	assertReveals(t, traces, "boxed")
	assert.Contains(t, text(traces["boxed"]), "kernel.container.id:"+id)
	assert.NotContains(t, n.Output(), "did not load")
}

// sleeper is another user's program, which keeps busy in a way that every feature can see.
func (n *node) sleeper() string {
	p := harness.Background(n.t, []string{"OTEL_SERVICE_NAME=sleeper"}, slices.Concat(as(alice), []string{python, "-c", `
import socket, time
server = socket.create_server(("127.0.0.1", 0))
print("up", flush=True)
while True:
    with socket.create_connection(server.getsockname()) as a, server.accept()[0] as b:
        a.send(b"ping"), b.recv(4), sum(range(200_000)), time.sleep(0.02)`})...)
	require.NoError(n.t, p.AwaitOutput("up"))
	return strconv.Itoa(p.Process.Pid)
}

func TestEachCommandWorksWithItsDocumentedCapabilities(t *testing.T) {
	n := newNode(t)
	pid := n.sleeper()
	for _, c := range []struct {
		capabilities []string
		args         []string
		want         string
	}{
		{append(usual, "dac_read_search"), []string{"top", "--pid", pid, "--count=1", "--all"}, "python3"},
		{usual, []string{"probe", "--pid", pid, "--duration=1s", "--json", "uprobe:libc:clock_nanosleep"}, `"count": ?[1-9]`},
		{usual, []string{"probe", "--pid", pid, "--duration=1s", "--json", "tracepoint:syscalls:sys_enter_clock_nanosleep"}, `"count": ?[1-9]`},
		{nil, []string{"record", "--out", filepath.Join(n.dir, "date.rec"), "--", "date", "+at %N"}, `at \d+`},
		{append(usual, "syslog"), []string{"profile", "--pid", pid, "--duration=1s"}, "_PyEval_EvalFrameDefault"},
	} {
		p := harness.Background(t, nil, slices.Concat(as(agent, c.capabilities...), n.underspan(c.args...))...)
		assert.NoError(t, p.Wait())
		assert.Regexp(t, c.want, p.Output(), c.args)
		assert.NotRegexp(t, "CAP_(BPF|PERFMON|SYS_|DAC_)", p.Output(), c.args)
	}
}

func TestTheReceiversOtherWorkNeedsOnlyItsDocumentedCapabilities(t *testing.T) {
	n := newNode(t)
	pid, recordings := n.sleeper(), filepath.Join(n.dir, "recordings")
	n.Process = harness.Collector(t, fmt.Sprintf(`
receivers:
  ebpf:
    {targets: {pids: [%s]}, overhead_budget: 100%%, control: {directory: %q}, metrics: {interval: 1s}, recorder: {pids: [%[1]s], directory: %[3]q}}
processors: {causal: {}}
exporters: {file: {path: %q, flush_interval: 100ms}, nop: }
service:
  pipelines:
    traces: {receivers: [ebpf], processors: [causal], exporters: [nop]}
    metrics: {receivers: [ebpf], exporters: [file]}`, pid, n.control(), recordings, n.out), slices.Concat(as(agent, append(usual, "dac_read_search")...), n.underspan())...)
	require.NoError(t, n.Await(func() bool {
		out, _ := os.ReadFile(n.out)
		return strings.Contains(string(out), "process.executable.name")
	}))
	n.run(as(agent), n.underspan("control", "--directory", n.control(), "save"))
	require.NoError(t, n.Stop())
	out, err := os.ReadFile(n.out)
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(out), `"sleeper"`), "metrics are named after the service in the program's environment")
	saved, err := filepath.Glob(filepath.Join(recordings, "*.rec"))
	require.NoError(t, err)
	assert.Len(t, saved, 1)
	assert.NotContains(t, n.Output(), "\twarn\t")
}
