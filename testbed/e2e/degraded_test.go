package e2e

import (
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func withoutBTF() []string {
	return []string{"unshare", "-m", "sh", "-c", `mount -t tmpfs none /sys/kernel/btf && exec "$@"`, "sh", harness.Underspan()}
}

func TestWithoutProbesSpansAreForwardedAndOneMessageSaysWhy(t *testing.T) {
	t.Parallel()
	harness.Need(t)
	for missing, command := range map[string][]string{
		"lacks CAP_BPF and CAP_PERFMON": asNobody(t),
		"lacks CAP_PERFMON":             asNobody(t, "bpf"),
		"BTF cannot be read":            withoutBTF(),
	} {
		t.Run(missing, func(t *testing.T) {
			n := newNode(t)
			n.start(ours(), command...)
			spans := n.finish(n.program(napping))
			has(t, spans, "nap", attr.Join, "none")
			has(t, spans, "nap", attr.Unexplained, "no_probes")
			assert.Equal(t, 1, strings.Count(n.Output(), "\twarn\t"), n.Output())
			assert.Contains(t, n.Output(), missing)

			out, err := exec.Command(command[0], append(command[1:], "doctor", "--metrics=")...).Output()
			require.Error(t, err)
			assert.Contains(t, string(out), missing)
		})
	}
}

func TestTwoCapabilitiesAreEnough(t *testing.T) {
	n := newNode(t)
	n.start(ours(), asNobody(t, "bpf", "perfmon")...)
	hasCause(t, n.finish(n.program(napping)), "nap", "sleep")
}

func TestDoctorFindsEveryGroup(t *testing.T) {
	t.Parallel()
	harness.Need(t)
	out, err := exec.Command(harness.Underspan(), "doctor", "--metrics=", "--json").Output()
	require.NoError(t, err)
	var got struct {
		OK     bool
		Probes []struct {
			Name string
			OK   bool
		}
	}
	require.NoError(t, json.Unmarshal(out, &got))
	assert.True(t, got.OK)
	require.Len(t, got.Probes, 7)
	for _, p := range got.Probes {
		assert.True(t, p.OK, p.Name)
	}
}

func TestLostRecordsAreCountedAndSpoilOnlyTheirOwnSpans(t *testing.T) {
	n := newNode(t)
	n.start("buffer_kib: 64, " + ours())
	app := n.gated(`
gate()
with span("during"):
    for _ in range(3000): time.sleep(0.0001)
print("flooded", flush=True)
gate()
time.sleep(0.5)
with span("after"): time.sleep(0.2)`)
	require.NoError(t, n.Process.Process.Signal(syscall.SIGSTOP))
	n.openGate()
	err := app.AwaitOutput("flooded")
	require.NoError(t, n.Process.Process.Signal(syscall.SIGCONT))
	require.NoError(t, err)
	require.NoError(t, n.AwaitOutput("Kernel records were lost"))
	n.openGate()
	spans := n.finish(app)

	has(t, spans, "during", attr.Unexplained, "gap")
	hasCause(t, spans, "during", "unknown")
	hasCause(t, spans, "after", "sleep")
}

func TestNoAcknowledgedSpanIsLostAtAReloadOrAtShutdown(t *testing.T) {
	n := newNode(t)
	n.start(ours(), harness.Reloadable(harness.Underspan())...)
	var mu sync.Mutex
	var acknowledged []string
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(acknowledged)
	}
	stop := make(chan struct{})
	var senders sync.WaitGroup
	for sender := range 4 {
		senders.Go(func() {
			for i := sender; i < 1_000_000; i += 4 {
				traces := ptrace.NewTraces()
				span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
				span.SetName(strconv.Itoa(i))
				span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
				span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Now().Add(5 * time.Millisecond))) // which makes it wait
				if post(n.address, traces) == nil {
					mu.Lock()
					acknowledged = append(acknowledged, strconv.Itoa(i))
					mu.Unlock()
				}
				select {
				case <-stop:
					return
				case <-time.After(time.Millisecond):
				}
			}
		})
	}
	assert.NoError(t, n.Await(func() bool { return count() > 100 }))
	assert.NoError(t, n.Reload())
	before := count()
	assert.NoError(t, n.Await(func() bool { return count() > before+100 }))
	assert.NoError(t, n.Stop())
	close(stop)
	senders.Wait()

	spans := n.finish()
	for _, name := range acknowledged {
		require.Contains(t, spans, name)
	}
}

func TestABadConfigFailsAtStartAndQuotesTheKey(t *testing.T) {
	t.Parallel()
	harness.Need(t)
	base := "yaml:{receivers: {ebpf: {" + ours() + "}}, processors: {causal: {}}, exporters: {otlp_grpc: {endpoint: '127.0.0.1:1'}}, " +
		"service: {pipelines: {traces: {receivers: [ebpf], processors: [causal], exporters: [otlp_grpc]}}}}"
	for set, key := range map[string]string{
		"receivers.ebpf.buffer_kib=1000":         "'buffer_kib'",
		"receivers.ebpf.targets.pid=[1]":         "pid",
		"processors.causal.explain_above=soon":   "'explain_above'",
		"service.pipelines.traces.processors=[]": "'service::pipelines::traces::exporters'",
	} {
		p := harness.Background(t, nil, harness.Underspan(), "--config", base, "--set", set)
		require.Error(t, p.Wait())
		assert.Contains(t, p.Output(), key)
	}
}
