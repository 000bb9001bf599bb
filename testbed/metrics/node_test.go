package metrics

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestAGroupThatIsSampledSaysSo(t *testing.T) {
	t.Parallel()
	harness.Need(t)
	perform(t, compile(t), nil, map[string]func(*stage){"sampled": func(s *stage) {
		s.start(s.program, "steady")
		s.work()
		sink := watch(s.T, false, map[string]any{"probes::syscalls::sampling": "20%", "metrics::by_pid": true})
		const syscalls = "kernel.probe.group=syscalls"
		first := sink.after(s.T, time.Time{})
		last := first
		for covered := (point{sum: 1}); covered.sum > 0; covered, _ = last.find("kernel.probe.coverage", syscalls) {
			last = sink.after(s.T, last.at)
			require.Less(s, last.at.Sub(first.at), harness.MaxWait, "the group is never detached")
		}
		scheduler, _ := last.find("kernel.probe.coverage", "kernel.probe.group=scheduler")
		assert.InDelta(s, 1, scheduler.sum, 0.001)
		gain := func(name string, with ...string) float64 {
			before, _ := first.find(name, with...)
			after, _ := last.find(name, with...)
			return after.sum - before.sum
		}
		s.compare(1000, gain("kernel.syscall.count", "kernel.syscall.name=getppid", "service.name="+s.service)/gain("kernel.probe.time", syscalls), "the calls for each second of coverage")

		for numbered := false; !numbered; {
			last = sink.after(s.T, last.at)
			require.Less(s, last.at.Sub(first.at), harness.MaxWait, "no series has the process's number")
			for _, p := range last.points {
				numbered = numbered || p.attributes["process.pid"] == int64(s.pid)
			}
		}
	}})
}

func TestWithoutProbesTheCoverageIsNone(t *testing.T) {
	t.Parallel()
	harness.Need(t)
	out := harness.File(t, "metrics.jsonl", "")
	collector := harness.Collector(t, fmt.Sprintf(`
receivers: {ebpf: {targets: {pids: [4194304]}, control: {enabled: false}, metrics: {interval: 1s}}}
exporters: {file: {path: %q}}
service: {pipelines: {metrics: {receivers: [ebpf], exporters: [file]}}}`, out), "setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin", harness.Underspan())
	var line []byte
	require.NoError(t, collector.Await(func() (whole bool) {
		text, _ := os.ReadFile(out) // a failure is tried again
		line, _, whole = bytes.Cut(text, []byte("\n"))
		return whole
	}))
	require.NoError(t, collector.Stop())
	require.Contains(t, collector.Output(), "No kernel probes")
	batch, err := new(pmetric.JSONUnmarshaler).UnmarshalMetrics(line)
	require.NoError(t, err)
	var s sink
	require.NoError(t, s.take(t.Context(), batch))
	covered, groups := s.last.find("kernel.probe.coverage")
	assert.Equal(t, len(probe.Groups), groups)
	assert.Zero(t, covered.sum)
}

func TestTheCPUsIdleTimeAndFrequency(t *testing.T) {
	t.Parallel()
	sink := watch(t, false, nil)
	perform(t, "", nil, map[string]func(*stage){"idle": func(s *stage) {
		before := sink.after(s.T, time.Now())
		idle := s.field("/proc/uptime", "", 1)
		after := sink.after(s.T, before.at.Add(2500*time.Millisecond))
		idle = s.field("/proc/uptime", "", 1) - idle
		gain := func(with ...string) float64 {
			from, _ := before.find("system.cpu.time", with...)
			to, _ := after.find("system.cpu.time", with...)
			return to.sum - from.sum
		}
		// A busy machine has next to no idle time, so this is within 5% of all the time.
		s.compare(1, 1+(gain("cpu.mode=idle")-idle)/gain(), "the idle share, as a part of the whole")

		hertz, cpus := after.find("system.cpu.frequency")
		info, err := os.ReadFile("/proc/cpuinfo")
		require.NoError(s, err)
		if _, err := os.Stat("/sys/devices/system/cpu/cpu0/cpufreq"); err == nil || bytes.Contains(info, []byte("aperfmperf")) {
			assert.Greater(s, hertz.sum/float64(cpus), 1e8) // it is never the same twice
		} else if !bytes.Contains(info, []byte("cpu MHz")) {
			assert.Zero(s, cpus)
		} else {
			s.compare(1e6*s.field("/proc/cpuinfo", "cpu MHz", 1), hertz.sum/float64(cpus), "the frequency")
		}
	}})
}
