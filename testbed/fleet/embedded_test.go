package fleet

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func output(t *testing.T, command ...string) string {
	t.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func traced(code string) []string {
	return []string{harness.Python(), harness.Path("testbed", "e2e", "testdata", "traced.py"), code}
}

func TestRunAndExplainShareAStoreWithARunningCollector(t *testing.T) {
	harness.Need(t, harness.Python())
	dir, api := filepath.Join(t.TempDir(), "store"), harness.FreeAddress()
	harness.Collector(t, fmt.Sprintf(`
extensions: {store: {directory: %q}, api: {endpoint: %q}}
receivers: {nop: {}}
exporters: {kernel_store: {}}
service: {extensions: [store, api], pipelines: {traces: {receivers: [nop], exporters: [kernel_store]}}}`, dir, api))
	out := filepath.Join(t.TempDir(), "spans.jsonl")
	output(t, append([]string{harness.Underspan(), "run", "--store", dir, "--out", out, "--"}, traced(`
with span("request"):
    with span("quick"): pass
    with span("nap"): time.sleep(0.05)`)...)...)

	for _, form := range [][]string{nil, {"--json"}} {
		explain := append([]string{harness.Underspan(), "explain"}, form...)
		assert.Equal(t, output(t, append(explain, "--from", out)...), output(t, append(explain, "--store", dir)...))
	}
	var trace struct {
		ID string `json:"trace_id"`
	}
	require.NoError(t, json.Unmarshal([]byte(output(t, harness.Underspan(), "explain", "--json", "--store", dir)), &trace))
	timeline, err := client(api).GetTimeline(t.Context(), &pb.GetTimelineRequest{TraceId: trace.ID})
	require.NoError(t, err)
	assert.Contains(t, timeline.String(), `"clock_nanosleep"`)

	failed, err := exec.Command(harness.Underspan(), "run", "--store", out, "--", "touch", dir+"/ran").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(failed), "--store: the store in "+out)
	assert.NoFileExists(t, dir+"/ran")
}

func TestSlowEventsAreKeptOfAllAndEveryEventOfThoseChosen(t *testing.T) {
	harness.Need(t)
	dir, lock := t.TempDir(), harness.File(t, "lock", "")
	config := harness.File(t, "config.yaml", "connectors: {evidence/run: {all_events: {executables: [timeout]}}}")
	// Only the second sleep descends from timeout.
	output(t, harness.Underspan(), "run", "--store", dir, "--config", config, "--", "sh", "-c",
		fmt.Sprintf("exec 9>%s; flock 9; flock %[1]s true 9>&- & sleep 1; exec 9>&-; wait; timeout 60 sleep 0.1", lock))
	events, err := reader(t, dir).Events(t.Context(), store.EventFilter{Window: store.Always}, store.Page{Limit: 1000})
	require.NoError(t, err)
	counts := map[string]int{}
	for _, e := range events {
		if e.Kind == "run" || e.DurationNano > 90e6 { // a wait's wake-up is an event too
			counts[e.Task.GetName()+" "+e.Kind+" "+e.Cause]++
		}
		if e.Cause == "lock.file" {
			assert.Equal(t, []string{lock, "flock"}, []string{e.Resource, e.Syscall})
		}
	}
	assert.Equal(t, []int{1, 1, 0}, []int{counts["flock wait lock.file"], counts["sleep wait sleep"], counts["sh wait process.child"]}, "%v", counts)
	assert.Positive(t, counts["sleep run cpu.syscall"], "%v", counts)
}
