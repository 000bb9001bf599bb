package live

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestNativeFunctionsAreTimedAndUnharmed(t *testing.T) {
	for _, c := range []struct {
		scene, spec string
		unfinished  int
	}{
		{"work", "uprobe:work", 0},
		{"tail", "uprobe:native:tail", 0},
		{"library", "uprobe:spin", 0},
		{"library", "uprobe:libspin:spin", 0},
		{"recurse", "uprobe:recurse", 0},
		{"throw", "uprobe:shop::checkout", 50},
		{"coroutine", "uprobe:yields", 0},
	} {
		t.Run(c.spec, func(t *testing.T) {
			s := start(t, native(t), c.scene)
			r := s.measure(c.spec)
			s.agrees(r.Histogram)
			assert.EqualValues(t, c.unfinished, r.Unfinished)
			assert.Zero(t, r.Unmatched+r.Lost)
			assert.Empty(t, r.Slowest, "no arguments were asked for")
		})
	}
}

func TestGoIsTimedWhileItsStackGrows(t *testing.T) {
	harness.Need(t, harness.Underspan())
	for name, flags := range map[string]string{"with symbols": "", "stripped": "-ldflags=-s"} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "gotimed")
			require.NoError(t, shell(`go build $2 -o "$1" ./testdata/gotimed`, program, flags))
			s := start(t, program, "work")
			r := s.measure("--args", "str,int", "uprobe:main.work")
			s.agrees(r.Histogram)
			assert.EqualValues(t, 10, r.Unfinished, "the calls that panic")
			assert.Zero(t, r.Unmatched+r.Lost)
			require.Len(t, r.Slowest, 10)
			assert.Regexp(t, `^ann \d$`, strings.Join(r.Slowest[0].Arguments, " "))
		})
	}
}

func TestAnotherProcessOfTheSameProgramIsNotCounted(t *testing.T) {
	for scene, spec := range map[string]string{"work": "uprobe:work", "sleep": "tracepoint:syscalls:sys_enter_nanosleep"} {
		s, other := start(t, native(t), scene), start(t, native(t), scene)
		probe := s.attach("--json", spec)
		other.open()
		require.NoError(t, other.Wait())
		s.open()
		require.NoError(t, s.Wait())
		s.between(resultOf(t, probe).Histogram)
	}
}

func TestAStrippedProgramThatOnlyItsContainerSees(t *testing.T) {
	program, private := native(t), t.TempDir()
	harness.Need(t, "/usr/bin/unshare", "/usr/bin/objcopy")
	s := start(t, "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", `mount -t tmpfs none "$0"; cd "$0"
		cp "$1" "${1%/*}/libspin.so" .; mkdir .debug
		objcopy --only-keep-debug native .debug/native.debug
		objcopy --strip-all --add-gnu-debuglink=.debug/native.debug native
		exec ./native work "$2"`, private, program)
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", s.pid))
	require.NoError(t, err)
	_, err = fmt.Sscan(string(children), &s.pid)
	require.NoError(t, err)
	require.NoFileExists(t, private+"/native")
	s.agrees(s.measure("uprobe:" + private + "/native:work").Histogram)
}

func TestAPreloadedLibraryComesFirst(t *testing.T) {
	program, preloaded := native(t), filepath.Join(t.TempDir(), "libfirst.so")
	require.NoError(t, shell(`gcc -O2 -shared -fPIC -o "$1" testdata/native/library.c`, preloaded))
	s := start(t, "env", "LD_PRELOAD="+preloaded, program, "library")
	r := s.measure("uprobe:spin")
	s.agrees(r.Histogram)
	assert.Contains(t, strings.Join(r.Notes, " "), "libspin.so")
}

func TestArgumentsAreRedacted(t *testing.T) {
	s := start(t, native(t), "work")
	r := s.measure("--args", "int32,str,int", "--redact", "a.n", "uprobe:work")
	require.Len(t, r.Slowest, 10)
	assert.Equal(t, r.Max, r.Slowest[0].Duration)
	for _, call := range r.Slowest {
		assert.Regexp(t, `^(0|-\d\d?)\|user=\[redacted\] password=\[redacted\]\|[26]000000$`, strings.Join(call.Arguments, "|"))
	}
}

func TestAProbeIsDetachedAtItsLimits(t *testing.T) {
	s := start(t, native(t), "storm")
	capped := harness.Background(t, nil, s.command("--duration", "100ms", "uprobe:tail")...)
	require.NoError(t, capped.Wait())
	assert.Contains(t, capped.Output(), "Detached: it reached its duration cap of 100ms")

	dear := s.attach("--json", "--budget", "0.1%", "uprobe:tail")
	s.open()
	r := resultOf(t, dear)
	assert.Equal(t, liveprobe.OverBudget, r.Ended)
	assert.Contains(t, dear.Output(), "over its budget of 0.1%")
	assert.Positive(t, r.Count)
	require.NoError(t, os.Remove(s.gate))
	require.NoError(t, s.Wait())
}

func TestACallerThatOnlyRunningRevealsIsLearned(t *testing.T) {
	s := start(t, native(t), "pointer")
	probe, err := liveprobe.Start(s.pid, liveprobe.Request{Probe: "uprobe:tail", Duration: harness.MaxWait, Budget: 1})
	require.NoError(t, err)
	defer probe.Stop("")
	s.open()
	require.NoError(t, s.Await(func() bool { return probe.Result().Count >= 10 }))
	probe.Stop("it has seen enough")
	r := probe.Result()
	assert.Greater(t, r.Buckets[0].To, uint64(1e6))
	assert.Positive(t, r.Unfinished)
	assert.Contains(t, strings.Join(r.Notes, " "), "may leave by a jump")
}
