package live

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestUSDTRaisesItsSemaphoresAndReadsItsArguments(t *testing.T) {
	s := start(t, native(t), "markers")
	r := s.measure("--args", "int,str,uint", "usdt:shop:order__start")
	s.agrees(r.Histogram)
	assert.Equal(t, liveprobe.Pairs, r.Measures)
	require.NotEmpty(t, r.Slowest)
	assert.Regexp(t, `^(0|-\d\d?)\|card \[redacted\]\|7$`, strings.Join(r.Slowest[0].Arguments, "|"))
}

func TestALoneEventGivesItsGaps(t *testing.T) {
	r := start(t, native(t), "ticks").measure("usdt:native:shop:tick")
	assert.Equal(t, liveprobe.Gaps, r.Measures)
	assert.EqualValues(t, 50, r.Hits)
	require.EqualValues(t, 49, r.Count)
	assert.Greater(t, r.Buckets[0].To, uint64(1e6))
}

func TestCPythonsCollections(t *testing.T) {
	const python = "/usr/bin/python3" // Debian builds it with its probes
	harness.Need(t, harness.Underspan(), python)
	s := start(t, python, "testdata/collects.py", "")
	r := s.measure("--args", "int", "usdt:python:gc__start")
	s.between(r.Histogram)
	_, outside := s.clocks()
	assert.Greater(t, float64(r.Buckets[0].To), outside[0]/2)
	require.NotEmpty(t, r.Slowest)
	assert.Equal(t, []string{"2"}, r.Slowest[0].Arguments, "the generation")

	s = start(t, python, "testdata/collects.py", "")
	r = s.measure("--args", "_,str", "usdt:python:function__entry")
	assert.GreaterOrEqual(t, r.Count, uint64(50))
	assert.Contains(t, fmt.Sprint(r.Slowest), "_ collect]")
}

func TestTracepointsArePairedByName(t *testing.T) {
	r := start(t, native(t), "sleep").measure("tracepoint:raw_syscalls:sys_enter")
	assert.Contains(t, r.Attached, "until sys_exit")
	assert.GreaterOrEqual(t, r.Count, uint64(50))
	assert.GreaterOrEqual(t, r.Max, uint64(2e6))
}

// Whichever of the two this kernel has must serve for both; with neither, the advice must work.
func TestAKernelFunctionOrItsAlternative(t *testing.T) {
	for _, spec := range []string{"fentry:hrtimer_nanosleep", "kprobe:hrtimer_nanosleep"} {
		s := start(t, native(t), "sleep")
		command := s.command("--duration", "1ms", spec)
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			spec = "tracepoint:syscalls:sys_enter_nanosleep"
			require.Contains(t, string(out), "use a tracepoint instead, such as "+spec)
		}
		assert.GreaterOrEqual(t, s.measure(spec).Count, uint64(50))
	}
}

func TestListsAndMistakes(t *testing.T) {
	s := start(t, native(t), "work")
	for args, want := range map[string]string{
		"--list uprobe:native:*check*":          "/native:shop::checkout\n",
		"--list usdt:shop:":                     "/native:shop:order__done\n",
		"--list recurs":                         "/native:recurse\n",
		"--list tracepoint:sched:sched_sw":      ":sched_switch\n",
		"--list kprobe:vfs_rea":                 "kprobe:vfs_read\n",
		"uprobe:recruse":                        `near matches: "recurse"`,
		"uprobe:checkout":                       `near matches: "shop::checkout"`,
		"uprobe:libnone.so:work":                `has not loaded "libnone.so"`,
		"uprobe:libc:strlen":                    "only chooses an implementation",
		"usdt:shop:order_start":                 `near matches: "usdt:shop:order__start"`,
		"--args int usdt:shop:tick":             "only 0 can be read",
		"tracepoint:sched:sched_swich":          `:sched_switch"`,
		"kprobe:vfs_raed":                       `"vfs_read"`,
		"work":                                  "is no probe",
		"--duration -1s uprobe:work":            "'--duration' must be above 0",
		"--budget 5 uprobe:work":                "'--budget' must be a percentage",
		"--args float uprobe:work":              `'--args' has "float"`,
		"--pid 4194304 uprobe:work":             "there is no process 4194304",
		"--until usdt:shop:tick uprobe:recurse": "'--until' must be",
	} {
		command := s.command(strings.Fields(args)...)
		out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
		assert.Contains(t, string(out), want, args)
		assert.Equal(t, strings.HasPrefix(args, "--list"), err == nil, args)
	}
}
