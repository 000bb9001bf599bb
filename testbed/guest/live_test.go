//go:build guest

package guest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/testbed/internal/harness"
)

const naps, napLength = 11, 200e6

// nap makes a syscall that the Go runtime never does.
//
//go:noinline
func nap(clock int32) {
	_ = unix.ClockNanosleep(clock, 0, &unix.Timespec{Nsec: napLength}, nil) // however long it took, both clocks saw it
}

func awaitGate(gate string) {
	fmt.Println("ready")
	for unix.Access(gate, unix.F_OK) != nil {
		time.Sleep(50 * time.Millisecond)
	}
}

func open(t *testing.T, gate string) { require.NoError(t, os.WriteFile(gate, nil, 0o600)) }

// sleeper waits for a file, and then prints how long each nap took.
func sleeper(gate string) {
	awaitGate(gate)
	for range naps {
		start := time.Now()
		nap(unix.CLOCK_MONOTONIC)
		fmt.Println("nap", time.Since(start).Nanoseconds())
	}
}

func liveProbes(t *testing.T) {
	gate, env := filepath.Join(t.TempDir(), "gate"), []string{role + "=sleeper", "GODEBUG=asyncpreemptoff=1"}
	subject, bystander := harness.Background(t, env, "/init", gate), harness.Background(t, env, "/init", gate)
	require.NoError(t, subject.AwaitOutput("ready"))
	require.NoError(t, bystander.AwaitOutput("ready"))
	probes := map[string]*harness.Process{}
	// Each takes the clock as its first argument.
	for _, spec := range []string{
		"fentry:common_nsleep_timens", "kprobe:common_nsleep_timens", "tracepoint:syscalls:sys_enter_clock_nanosleep",
		"uprobe:/init:github.com/underspan/underspan/testbed/guest.nap",
	} {
		probes[spec] = harness.Background(t, nil, harness.Underspan(), "probe", "--pid", fmt.Sprint(subject.Process.Pid), "--duration", "1h", "--args", "int32", "--json", spec)
		require.NoError(t, probes[spec].AwaitOutput("Attached"))
	}
	open(t, gate)
	require.NoError(t, subject.Wait())

	var took []float64
	for line := range strings.Lines(subject.Output()) {
		var ns float64
		if n, _ := fmt.Sscanf(line, "nap %f", &ns); n == 1 {
			took = append(took, ns)
		}
	}
	slices.Sort(took)
	require.Len(t, took, naps)
	for spec, probe := range probes {
		require.NoError(t, probe.Wait())
		var r liveprobe.Result
		_, printed, _ := strings.Cut(probe.Output(), "\n")
		require.NoError(t, json.Unmarshal([]byte(printed), &r), probe.Output())
		t.Logf("%s: %d calls, p50 %d ns; by the program's clock, %.0f", r.Attached, r.Count, r.P50, took[naps/2])
		assert.Equal(t, spec, r.Attached, "no other kind stood in: %s", r.Notes)
		assert.EqualValues(t, naps, r.Count, spec)
		// A call lasts as long as its sleep, and lies within what the program timed. A bucket is 1/64 wide.
		assert.Greater(t, float64(r.P50), 0.98*napLength, spec)
		assert.Less(t, float64(r.P50), 1.02*took[naps/2], spec)
		require.NotEmpty(t, r.Slowest, spec)
		assert.Equal(t, []string{fmt.Sprint(unix.CLOCK_MONOTONIC)}, r.Slowest[0].Arguments, spec)
	}
}
