package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestThreadsThatPredateTheCollectorAreCovered(t *testing.T) {
	n := newNode(t)
	app := n.gated(`
go, lock = threading.Event(), threading.Lock()
lock.acquire()
def blocked():
    go.wait()
    with span("was blocked"): time.sleep(0.2)
def straddling():
    with span("straddles"): lock.acquire(); time.sleep(0.05)
threads = [Thread(target=f) for f in (blocked, straddling)]
for t in threads: t.start()
child = os.fork()
if not child:
    while not os.path.exists(os.environ["GATE"] + ".open"): sum(range(20_000))
    with span("was running"): compute(0.2)
else:
    gate()
    go.set()
    time.sleep(1)
    lock.release()
    open(os.environ["GATE"] + ".open", "w").close()
    for t in threads: t.join()
    os.wait()`)
	n.start(fmt.Sprintf("targets: {pids: [%d]}", app.Process.Pid))
	n.openGate()
	spans := n.finish(app)

	hasCause(t, spans, "was blocked", "sleep")
	hasCause(t, spans, "was running", "cpu.user")
	assert.NotEqual(t, spans["was blocked"].Text(attr.PID), spans["was running"].Text(attr.PID), "a forked child sends its parent's pid")
	straddles := spans["straddles"]
	assert.Greater(t, straddles.Number(attr.Time[cause.Lock]), 1000.0, harness.Describe(straddles))
	assert.Positive(t, straddles.Number(attr.Time[cause.Unattributed]), "nothing is known of the time before the probes")
}

func TestOnlyTargetsAreWatched(t *testing.T) {
	target, other := `
gate()
with span("target"): time.sleep(0.2)`, `
with span("other"): time.sleep(0.05)`
	check := func(t *testing.T, n *node, app *harness.Process) {
		n.openGate()
		spans := n.finish(app, n.program(other))
		hasCause(t, spans, "target", "sleep")
		has(t, spans, "other", attr.Join, "none")
		has(t, spans, "other", attr.Unexplained, "not_watched")
	}
	t.Run("pids", func(t *testing.T) {
		n := newNode(t)
		app := n.gated(target, "sh", "-c", `"$@"; exit`, "sh")
		n.start(fmt.Sprintf("targets: {pids: [%d]}", app.Process.Pid))
		check(t, n, app)
	})
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("executables, already running: ", running), func(t *testing.T) {
			n := newNode(t)
			name := filepath.Base(n.dir)[5:] // which nothing else on the machine has
			require.NoError(t, os.Symlink("/bin/sh", filepath.Join(n.dir, name)))
			launch := func() *harness.Process { return n.gated(target, filepath.Join(n.dir, name), "-c", `"$@"; exit`, "sh") }
			if !running {
				n.start(fmt.Sprintf("targets: {executables: [%s]}", name))
				check(t, n, launch())
				return
			}
			app := launch()
			n.start(fmt.Sprintf("targets: {executables: [%s]}", name))
			check(t, n, app)
		})
	}
	t.Run("cgroups", func(t *testing.T) {
		n := newNode(t)
		group, err := fault.Quota(time.Second, 100*time.Millisecond)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, group.Close()) })
		app := n.gated(target)
		require.NoError(t, group.Add(app.Process.Pid))
		n.start(fmt.Sprintf("targets: {cgroups: [%s]}", group.Dir))
		check(t, n, app)
	})
}
