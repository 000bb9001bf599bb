package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func (n *node) control(args ...string) (status control.Status, err error) {
	out, err := exec.Command(harness.Underspan(), append([]string{"control", "--json", "--directory", n.dir}, args...)...).CombinedOutput()
	if err != nil {
		return status, fmt.Errorf("%w: %s", err, out)
	}
	return status, json.Unmarshal(out, &status)
}

func (n *node) must(args ...string) control.Status {
	n.t.Helper()
	status, err := n.control(args...)
	require.NoError(n.t, err)
	return status
}

func (n *node) awaitStatus(holds func(control.Status) bool) {
	n.t.Helper()
	sockets, err := control.Find(n.dir, 0)
	require.NoError(n.t, err)
	require.NoError(n.t, n.Await(func() bool {
		time.Sleep(100 * time.Millisecond) // asking is watched work too
		status, err := control.Ask(n.t.Context(), sockets[0], "", "")
		return err == nil && holds(status)
	}))
}

// links counts the collector's attached programs, as the kernel lists them.
func (n *node) links() (count int) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", n.Process.Process.Pid))
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "tp_name") {
			count++
		}
	}
	return count
}

// step runs the next span of a program that waits at the gate between them.
func (n *node) step(app *harness.Process) {
	n.t.Helper()
	before := strings.Count(app.Output(), "at the gate")
	n.openGate()
	require.NoError(n.t, app.Await(func() bool { return strings.Count(app.Output(), "at the gate") > before }))
}

// These steps are about switching probes between spans.
// The flush drains the buffer, so that each span lies in chunks of its own. A span gets only its
// share of the syscalls of a run that crosses its edge, so each has a whole run, between two naps.
const inSteps = `
for name in %s:
    gate()
    with span("settle"): pass
    provider.force_flush()
    time.sleep(0.01)
    with span(name): time.sleep(0.1); time.sleep(0.1)
    time.sleep(0.01)
    provider.force_flush()
gate()`

func TestTheKillSwitchDetachesEverythingWhileSpansFlow(t *testing.T) {
	n := newNode(t)
	n.start(ours())
	app := n.gated(fmt.Sprintf(inSteps, `["before", "stopped", "after"]`))
	n.step(app)
	require.Positive(t, n.links())

	assert.True(t, n.must("stop").Stopped)
	assert.Zero(t, n.links())
	n.step(app)
	n.gate += "-late"
	require.NoError(t, syscall.Mkfifo(n.gate, 0o600))
	late := n.gated("gate()\ntime.sleep(1.1)" + napping) // which is forked while nothing watches

	assert.False(t, n.must("start").Stopped)
	n.openGate()
	n.gate = strings.TrimSuffix(n.gate, "-late")
	n.step(app)
	n.openGate()
	spans := n.finish(app, late)
	hasCause(t, spans, "before", "sleep")
	has(t, spans, "stopped", attr.Unexplained, "no_probes")
	hasCause(t, spans, "after", "sleep")
	hasCause(t, spans, "nap", "sleep")
}

func TestTheKillSwitchOutlastsAReload(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.start(ours(), harness.Reloadable(harness.Underspan())...)
	n.must("stop")
	require.NoError(t, n.Reload())
	assert.True(t, n.must().Stopped)
	assert.Zero(t, n.links())

	sockets, _ := filepath.Glob(filepath.Join(n.dir, "*.sock"))
	require.Len(t, sockets, 1)
	info, err := os.Stat(sockets[0])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	require.NoError(t, n.Stop())
	assert.NoFileExists(t, sockets[0])
}

func TestGroupsAreSwitchedWithoutARestart(t *testing.T) {
	n := newNode(t)
	n.start("probes: {syscalls: {enabled: false}}, " + ours())
	app := n.gated(fmt.Sprintf(inSteps, `["as configured", "switched"]`))
	n.step(app)
	n.must("syscalls", "on")
	n.must("TCP", "Off")
	for _, wrong := range [][]string{{"scheduler", "off"}, {"tcp", "maybe"}, {"../all", "off"}, {"halt"}} {
		_, err := n.control(wrong...)
		assert.Error(t, err, wrong)
	}
	n.step(app)
	n.openGate()
	spans := n.finish(app)
	has(t, spans, "as configured", attr.Missing, "syscalls")
	has(t, spans, "as configured", attr.SyscallCount, "")
	has(t, spans, "switched", attr.Missing, "tcp")
	assert.Positive(t, spans["switched"].Number(attr.SyscallCount), harness.Describe(spans["switched"]))
}

// This test is about targets. The orphan flushes because the test cannot wait for its exit.
func TestAShedGroupKeepsItsProbesOfRareEvents(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.start("always_shed: [tcp], " + ours())
	assert.Equal(t, []string{"tcp"}, n.must().Shed)
	shed := n.links()
	assert.Empty(t, n.must("tcp", "on").Shed)
	assert.Greater(t, n.links(), shed)
	n.must("tcp", "off")
	assert.Less(t, n.links(), shed)
	n.must("tcp", "auto")
	assert.Equal(t, shed, n.links())
}

func TestAnOrphanOfAPauseIsStillATarget(t *testing.T) {
	n := newNode(t)
	n.start("probes: {scheduler: {rate_limit: 2000, burst_limit: 2000}}, " + ours())
	app := n.gated(`
gate()
if os.fork() == 0:
    if os.fork() == 0:
        code = 'gate()\nwith span("orphan"): time.sleep(0.05)\nprovider.force_flush()\nprint("sent", flush=True)'
        os.execv(sys.executable, [sys.executable, sys.argv[0], code])
    os._exit(0)
time.sleep(600)`)
	storm := harness.Background(t, nil, "sh", "-c", "dd if=/dev/zero bs=1 count=100000 | dd bs=1 of=/dev/null")
	n.awaitStatus(isShed("scheduler"))
	n.step(app)
	require.NoError(t, storm.Wait())
	n.awaitStatus(func(s control.Status) bool { return s.Groups[0].Attached })
	time.Sleep(1100 * time.Millisecond)
	n.openGate()
	require.NoError(t, app.AwaitOutput("sent"))
	spans := n.finish()
	require.Contains(t, spans, "orphan")
	assert.NotEqual(t, "not_watched", spans["orphan"].Text(attr.Unexplained))
}

func isShed(detail string) func(control.Status) bool {
	return func(s control.Status) bool { return slices.Contains(s.Shed, detail) }
}

func TestTheGovernorShedsTheSyscallProbesUnderAStormAndRestoresThem(t *testing.T) {
	n := newNode(t)
	metrics := harness.FreeAddress()
	host, port, _ := net.SplitHostPort(metrics)
	n.metrics = fmt.Sprintf("{readers: [{pull: {exporter: {prometheus: {host: %s, port: %s}}}}]}", host, port)
	n.start("overhead_budget: 1%, " + ours())
	storm := harness.Background(t, nil, "dd", "if=/dev/zero", "of=/dev/null", "bs=1")
	n.awaitStatus(isShed("syscalls"))
	app := n.program(napping)
	require.NoError(t, app.Wait())

	response, err := http.Get("http://" + metrics + "/metrics")
	require.NoError(t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	for _, metric := range []string{`ebpf_overhead\S*part="syscalls"\S* \d\S*[1-9]`, `ebpf_overhead\S*part="collector"`, `ebpf_shed\S*detail="syscalls"`, `ebpf_buffer_fill`, `ebpf_lost_records`, `causal_spans`} {
		assert.Regexp(t, "(?m)^otelcol_"+metric, string(text))
	}

	require.NoError(t, storm.Stop())
	n.awaitStatus(func(s control.Status) bool { return !slices.Contains(s.Shed, "syscalls") })
	hasCause(t, n.finish(), "nap", "sleep")
}

func TestARateLimitDetachesItsGroupAlone(t *testing.T) {
	n := newNode(t)
	n.start("overhead_budget: 100%, probes: {syscalls: {rate_limit: 1000, burst_limit: 5000}}, " + ours())
	harness.Background(t, nil, "dd", "if=/dev/zero", "of=/dev/null", "bs=1")
	n.awaitStatus(func(s control.Status) bool { return slices.Equal(s.Shed, []string{"syscalls"}) })
}

// Two processes switch as fast as they can, which would fill the timeline many times over. The test is
// about the limiter, so each span is flushed to meet it while the timeline fills.
func TestKernelDetailGoesBeforeTheMemoryLimiterRefusesASpan(t *testing.T) {
	n := newNode(t)
	n.Process = harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {overhead_budget: 100%%, control: {enabled: false}, %s}
processors: {memory_limiter: {check_interval: 100ms, limit_mib: 120}, causal: {memory: {limit_mib: 2048}}}
exporters: {file: {path: %q}}
service: {pipelines: {traces: {receivers: [otlp, ebpf], processors: [memory_limiter, causal], exporters: [file]}}}`, n.address, ours(), n.out))
	spans := n.finish(n.program(`
there, back = os.pipe(), os.pipe()
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
rounds = 500_000
if os.fork() == 0:
    for _ in range(rounds): os.write(back[1], os.read(there[0], 1))
    os._exit(0)
for i in range(rounds):
    os.write(there[1], b"x"); os.read(back[0], 1)
    if i % 50_000 == 0:
        with span(str(i)): time.sleep(0.2 if i == 450_000 else 0.01)
        provider.force_flush()`))
	assert.Len(t, spans, 10)
	hasCause(t, spans, "450000", "sleep")
	assert.NotContains(t, n.Output(), "Refusing data")
}
