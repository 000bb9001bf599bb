package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestRunPassesStreamsAndStatusThrough(t *testing.T) {
	t.Parallel()
	harness.Need(t)
	for _, c := range []struct {
		command        []string
		stdout, stderr string
		status         int
	}{
		{[]string{"sh", "-c", "cat; echo oops >&2; exit 7"}, "input", "oops", 7},
		{[]string{"sh", "-c", "kill -KILL $$"}, "", "no spans arrived", 137},
		{[]string{"no-such-program"}, "", "no-such-program", 127},
		{[]string{"/etc/passwd"}, "", "permission denied", 126},
	} {
		var stderr strings.Builder
		run := exec.Command(harness.Underspan(), append([]string{"run", "--"}, c.command...)...)
		run.Stdin, run.Stderr = strings.NewReader("input"), &stderr
		stdout, _ := run.Output()
		assert.Equal(t, c.stdout, string(stdout))
		assert.Contains(t, stderr.String(), c.stderr)
		assert.Equal(t, c.status, run.ProcessState.ExitCode())
	}
}

func TestRunForwardsASignalAndStillExplains(t *testing.T) {
	harness.Need(t, harness.Python())
	out := harness.File(t, "spans.jsonl", "what an earlier run left")
	p := harness.Background(t, nil, append([]string{harness.Underspan(), "run", "--out", out, "--"}, traced(napping+`
import signal
done = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: done.set())
print("waiting", flush=True)
while not done.wait(0.01): pass`)...)...)
	require.NoError(t, p.AwaitOutput("waiting"))
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
	assert.Contains(t, p.Output(), "slept on a timer of its own")
	hasCause(t, byName(harness.Spans(t, out)), "nap", "sleep")

	text, err := exec.Command(harness.Underspan(), "explain", "--from", out).Output()
	require.NoError(t, err)
	assert.Regexp(t, `root cause +sleep`, string(text))
	assert.NotContains(t, string(text), "\x1b")
}

func TestRunTakesProcessorsAndExportersFromAConfig(t *testing.T) {
	harness.Need(t, harness.Python())
	copied := filepath.Join(t.TempDir(), "copy.jsonl")
	config := harness.File(t, "config.yaml", "\ufeff"+strings.ReplaceAll(`
receivers: {otlp: {protocols: {grpc: {endpoint: "127.0.0.1:1"}}}, ebpf: }
processors: {causal: {explain_above: 1s}, batch: }
exporters: {file: {path: `+copied+`}}
service: {pipelines: {traces: {receivers: [otlp], processors: [batch], exporters: [file]}}}`, "\n", "\r\n"))
	spans := harness.Run(t, nil, append([]string{"--config", config, "--"}, traced(napping)...)...)
	assert.Len(t, spans, 1)
	assert.Len(t, harness.Spans(t, copied), 1)
	has(t, byName(spans), "nap", attr.Join, "timing")
	hasCause(t, byName(spans), "nap", "")
}

func TestTheDemoNamesItsFaults(t *testing.T) {
	harness.Need(t, harness.Path("bin", "demo"))
	demo := harness.Background(t, nil, harness.Path("bin", "demo"), "-out", filepath.Join(t.TempDir(), "demo.jsonl"))
	require.NoError(t, demo.Wait(), "the demo fails if a verdict is wrong")
	for _, want := range []string{"cpu.syscall", "disk.sync", "cpu.contention", "taken by batch-export", "cpu.throttled",
		"ledger write of settlement 4821, triggered by payment 98721, missed its 100 ms deadline"} {
		assert.Contains(t, demo.Output(), want)
	}
}
