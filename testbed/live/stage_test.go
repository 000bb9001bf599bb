package live

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/testbed/internal/harness"
)

var built string

func TestMain(m *testing.M) {
	var err error
	built, err = os.MkdirTemp("", "live")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

func shell(script string, args ...string) error {
	if out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

var buildNative = sync.OnceValue(func() error {
	return shell(`gcc -O2 -shared -fPIC -o "$1/libspin.so" testdata/native/library.c
		g++ -O2 -o "$1/native" testdata/native/main.cc -L"$1" -lspin '-Wl,-rpath,$ORIGIN'`, built)
})

func native(t *testing.T) string {
	harness.Need(t, harness.Underspan(), "/usr/bin/g++")
	if headers, _ := filepath.Glob("/usr/include/*/sys/sdt.h"); headers == nil {
		harness.Need(t, "/usr/include/sys/sdt.h")
	}
	require.NoError(t, buildNative())
	return filepath.Join(built, "native")
}

// stage is a program that waits at its gate.
type stage struct {
	*harness.Process
	t    *testing.T
	gate string
	pid  int
}

func start(t *testing.T, command ...string) *stage {
	s := &stage{t: t, gate: filepath.Join(t.TempDir(), "gate")}
	s.Process = harness.Background(t, nil, append(command, s.gate)...)
	require.NoError(t, s.AwaitOutput("ready"))
	s.pid = s.Process.Process.Pid
	return s
}

func (s *stage) open() { require.NoError(s.t, os.WriteFile(s.gate, nil, 0o600)) }

func (s *stage) command(args ...string) []string {
	return append([]string{harness.Underspan(), "probe", "--pid", fmt.Sprint(s.pid)}, args...)
}

func (s *stage) attach(args ...string) *harness.Process {
	probe := harness.Background(s.t, nil, s.command(append([]string{"--duration", "2m", "--budget", "100%"}, args...)...)...)
	require.NoError(s.t, probe.AwaitOutput("Attached"))
	return probe
}

// measure probes the whole scene, which must end well.
func (s *stage) measure(args ...string) liveprobe.Result {
	probe := s.attach(append(args, "--json")...)
	s.open()
	require.NoError(s.t, s.Wait())
	result := resultOf(s.t, probe)
	assert.Equal(s.t, liveprobe.Exited, result.Ended)
	return result
}

func resultOf(t *testing.T, probe *harness.Process) (r liveprobe.Result) {
	require.NoError(t, probe.Wait())
	for line := range strings.Lines(probe.Output()) {
		if strings.HasPrefix(line, "{") {
			require.NoError(t, json.Unmarshal([]byte(line), &r))
		}
	}
	return r
}

// clocks gives the program's own readings, each sorted.
func (s *stage) clocks() (inside, outside []float64) {
	for line := range strings.Lines(s.Output()) {
		var in, out float64
		if n, _ := fmt.Sscanf(line, "call %f %f", &in, &out); n == 2 {
			inside, outside = append(inside, in), append(outside, out)
		}
	}
	slices.Sort(inside)
	slices.Sort(outside)
	return inside, outside
}

// between holds every quantile to within 1% of the program's two readings of that rank.
func (s *stage) between(h liveprobe.Histogram) {
	inside, outside := s.clocks()
	require.Len(s.t, inside, 50, s.Output())
	require.EqualValues(s.t, len(inside), h.Count)
	for q, got := range map[float64]uint64{0.5: h.P50, 0.9: h.P90, 0.99: h.P99, 0.999: h.P999, 0.9999: h.P9999, 1: h.Max} {
		rank := int(math.Ceil(q*float64(len(inside)))) - 1
		assert.GreaterOrEqual(s.t, float64(got), 0.99*inside[rank], "quantile %g", q)
		assert.LessOrEqual(s.t, float64(got), 1.01*outside[rank], "quantile %g", q)
	}
	s.t.Logf("p50: %d ns by the probe, %.0f inside, %.0f outside", h.P50, inside[24], outside[24])
}

// agrees also holds the quickest call, which no neighbour disturbed, to 5% of a reading.
func (s *stage) agrees(h liveprobe.Histogram) {
	s.between(h)
	inside, outside := s.clocks()
	quickest := float64(h.Buckets[0].From+h.Buckets[0].To) / 2
	assert.Less(s.t, min(math.Abs(quickest/inside[0]-1), math.Abs(quickest/outside[0]-1)), 0.05)
}
