package chaos

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

var full = flag.Bool("full", false, "use the sizes of docs/reliability.md, and not a tenth of them")

func sized(n int, kind string) string {
	if !*full {
		n /= 10
	}
	return fmt.Sprint(n, " ", kind)
}

// rig is a witness, a collector with every signal and the embedded store, and a back end.
type rig struct {
	t                  *testing.T
	otlp, store        string
	witness, collector *harness.Process
	backEnd            *backEnd
}

func newRig(t *testing.T, churns ...string) *rig {
	harness.Need(t, harness.Underspan())
	r := &rig{t: t, otlp: harness.FreeAddress(), store: t.TempDir(), backEnd: newBackEnd(t)}
	self, err := os.Executable()
	require.NoError(t, err)
	// These tests are about delivery and recovery. Frequent exports put one in the way of each fault.
	r.witness = harness.Background(t, []string{
		role + "=witness", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + r.otlp, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=200",
		"OTEL_EXPORTER_OTLP_TIMEOUT=60000", "OTEL_BSP_EXPORT_TIMEOUT=60000",
	}, append([]string{self}, churns...)...)
	require.NoError(t, r.witness.AwaitOutput("ready"))
	return r
}

// start takes more configuration, and a command to run the collector under. It returns
// once spans are explained.
func (r *rig) start(more string, wrapper ...string) {
	config := fmt.Sprintf(`
receivers:
  otlp: {protocols: {grpc: {endpoint: %q}}}
  ebpf: {targets: {pids: [%d]}, control: {enabled: false}, profiles: {enabled: true}}
processors: {causal: {}}
connectors: {evidence: {}}
exporters:
  nop: {}
  kernel_store: {}
  otlp_http: {endpoint: %q, compression: none, retry_on_failure: {initial_interval: 100ms, max_interval: 1s}}
extensions:
  store: {directory: %q}
service:
  extensions: [store]
  telemetry: {metrics: {level: none}}
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [otlp_http, kernel_store, evidence]}
    logs: {receivers: [evidence], exporters: [kernel_store]}
    metrics: {receivers: [ebpf, evidence], exporters: [nop]}`, r.otlp, r.witness.Process.Pid, r.backEnd.URL, r.store)
	command := append(wrapper, harness.Underspan(), "--config", "yaml:"+config, "--config", "yaml:{"+more+"}")
	r.collector = harness.Background(r.t, nil, command...)
	require.NoError(r.t, r.collector.AwaitOutput("Everything is ready"))
	r.awaitExplained()
}

func (r *rig) awaitExplained() {
	r.t.Helper()
	now := time.Now()
	require.NoError(r.t, r.collector.Await(func() bool { return r.backEnd.rightSince(now) >= 10 }), "spans must be explained again")
}

func (r *rig) signal(s syscall.Signal) { require.NoError(r.t, r.collector.Process.Signal(s)) }

// churn may take longer than harness.MaxWait.
func (r *rig) churn() {
	before := strings.Count(r.witness.Output(), "churned")
	require.NoError(r.t, r.witness.Process.Signal(syscall.SIGUSR1))
	var err error
	for range 5 {
		err = r.witness.Await(func() bool { return strings.Count(r.witness.Output(), "churned") > before })
		if err == nil {
			return
		}
	}
	require.NoError(r.t, err)
}

func (r *rig) stopWitness() (sent int) {
	require.NoError(r.t, r.witness.Stop(), "the program must not notice")
	found := regexp.MustCompile(`sent (\d+)`).FindStringSubmatch(r.witness.Output())
	require.NotNil(r.t, found, r.witness.Output())
	sent, _ = strconv.Atoi(found[1])
	return sent
}

// possible are the verdicts that a nap can truly have on a busy machine.
var possible = regexp.MustCompile(`^(sleep|cpu\.(contention|steal)|runtime\.(scheduler|gc)|unexplained: .*)$`)

// finish asks that the collector has recovered, and that every span has come through.
func (r *rig) finish() {
	r.t.Helper()
	r.awaitExplained()
	peak, sent := status(r.collector, "VmHWM")>>10, r.stopWitness()
	assert.NoError(r.t, r.collector.Await(func() bool { received, _, _ := r.backEnd.tally(); return received >= sent }))
	require.NoError(r.t, r.collector.Stop())
	received, doubled, verdicts := r.backEnd.tally()
	r.t.Logf("sent %d, received %d, doubled %d; at most %d MiB resident; verdicts %v", sent, received, doubled, peak, verdicts)
	assert.Equal(r.t, sent, received)
	wrong := 0
	for verdict, n := range verdicts {
		if !possible.MatchString(verdict) {
			wrong += n
		}
	}
	assert.LessOrEqual(r.t, wrong, 1+sent/100, verdicts)
}

// status reads a number of /proc/PID/status.
func status(p *harness.Process, field string) int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	return number(text, field)
}

func number(text []byte, field string) (n int) {
	if found := regexp.MustCompile(`(?m)^` + field + `:\s+(\d+)`).FindSubmatch(text); found != nil {
		n, _ = strconv.Atoi(string(found[1]))
	}
	return n
}
