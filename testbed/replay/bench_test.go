package replay

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

func timed(b *testing.B, command ...string) float64 {
	start := time.Now()
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	require.NoError(b, err, "%s", output)
	return time.Since(start).Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkRecord runs each program alone, under `record` and under `strace -f`,
// in turn, and reports the medians. Both tracers write to a file.
func BenchmarkRecord(b *testing.B) {
	require.NoError(b, compileGo())
	server := httptest.NewServer(http.HandlerFunc(answer))
	defer server.Close()
	out := filepath.Join(b.TempDir(), "out")
	sides := map[string][]string{"alone": nil, "record": {harness.Underspan(), "record", "--out", out, "--"}, "strace": {"strace", "-f", "-o", out}}
	for _, w := range []struct {
		name    string
		command []string
	}{
		{"curl", []string{"curl", "-sS", server.URL + "/[1-1000]"}},
		{"python", []string{python, testdata("scenes.py"), "many", server.URL}},
		{"go", []string{filepath.Join(built, "go"), "many", server.URL, "5000"}},
		{"node", []string{"node", testdata("scenes.js"), "many", server.URL}},
		{"start", []string{python, "-c", "import asyncio, ssl"}},
		{"files", []string{"sh", "-c", "find /usr/include -name '*.h' | head -2000 | xargs cat | wc -l"}},
		{"pipe", []string{"sh", "-c", "dd if=/dev/zero bs=512 count=20000 | cat >/dev/null"}},
	} {
		b.Run(w.name, func(b *testing.B) {
			seconds := map[string][]float64{}
			for b.Loop() {
				for name, prefix := range sides {
					_ = os.Remove(out) // or each side would pay for truncating the other's file
					seconds[name] = append(seconds[name], timed(b, slices.Concat(prefix, w.command)...))
				}
			}
			b.ReportMetric(0, "ns/op")
			for name := range sides {
				b.ReportMetric(1000*median(seconds[name]), name+"-ms")
			}
			b.ReportMetric(median(seconds["record"])/median(seconds["strace"]), "record/strace")
		})
	}
}

// BenchmarkIdleMinute replays programs that make a request each second for a minute.
func BenchmarkIdleMinute(b *testing.B) {
	require.NoError(b, compileGo())
	server := httptest.NewServer(http.HandlerFunc(answer))
	defer server.Close()
	dir := b.TempDir()
	var recorders []*harness.Process
	for name, command := range map[string][]string{
		"python": {python, testdata("scenes.py")}, "go": {filepath.Join(built, "go")}, "node": {"node", testdata("scenes.js")},
	} {
		p, err := harness.Start(nil, slices.Concat([]string{harness.Underspan(), "record", "--out", filepath.Join(dir, name), "--"}, command, []string{"idle", server.URL})...)
		require.NoError(b, err)
		recorders = append(recorders, p)
	}
	for _, p := range recorders {
		require.NoError(b, p.Wait())
	}
	server.Close()
	for _, name := range []string{"python", "go", "node"} {
		b.Run(name, func(b *testing.B) {
			var seconds []float64
			for b.Loop() {
				seconds = append(seconds, timed(b, harness.Underspan(), "replay", filepath.Join(dir, name)))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(seconds), "replay-s")
		})
	}
}
