package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Most of these tests only wait, so at the small size they run in parallel.
func together(t *testing.T) {
	if !*full {
		t.Parallel()
	}
}

func TestChurn(t *testing.T) {
	for name, what := range map[string]string{
		"processes": sized(100_000, "processes"), "threads": sized(10_000, "threads"), "connections": sized(10_000, "connections"),
	} {
		t.Run(name, func(t *testing.T) {
			together(t)
			r := newRig(t, what)
			r.start("")
			r.churn()
			r.finish()
		})
	}
}

func TestTheRingBufferOverflows(t *testing.T) {
	together(t)
	r := newRig(t, sized(1_000_000, "switches"))
	r.start("receivers: {ebpf: {buffer_kib: 64, overhead_budget: 100%}}")
	require.NoError(t, r.collector.Await(func() bool {
		r.churn()
		return strings.Contains(r.collector.Output(), "Kernel records were lost")
	}))
	r.finish()
}

func TestTheCollectorIsStoppedAndResumed(t *testing.T) {
	together(t)
	r := newRig(t, sized(1_000_000, "switches"))
	r.start("")
	r.signal(syscall.SIGSTOP)
	t.Cleanup(func() { _ = r.collector.Process.Signal(syscall.SIGCONT) })
	stopped := time.Now()
	r.churn()
	time.Sleep(5*time.Second - time.Since(stopped))
	r.signal(syscall.SIGCONT)
	r.finish()
}

func TestReloadsUnderLoad(t *testing.T) {
	together(t)
	r := newRig(t, sized(10_000, "processes"))
	r.start("")
	before := openFiles(r.collector)
	for ready := 2; ready <= 3 || *full && ready <= 6; ready++ {
		r.signal(syscall.SIGHUP)
		r.churn()
		require.NoError(t, r.collector.Await(func() bool { return strings.Count(r.collector.Output(), "Everything is ready") == ready }))
	}
	r.awaitExplained()
	assert.Less(t, openFiles(r.collector), before+30, "a set of probes has far more")
	r.finish()
}

func TestEveryBackEndIsDown(t *testing.T) {
	together(t)
	r := newRig(t)
	r.start(fmt.Sprintf(`
  extensions: {store/fleet: {clickhouse: {endpoint: "http://%s"}}},
  exporters: {kernel_store: {store: store}, kernel_store/fleet: {store: store/fleet}, neo4j: {endpoint: "bolt://%s"}},
  service: {extensions: [store, store/fleet], pipelines: {
    traces: {exporters: [otlp_http, kernel_store/fleet, neo4j, evidence]}, logs: {exporters: [kernel_store/fleet, neo4j]}}}`,
		harness.FreeAddress(), harness.FreeAddress()))
	r.backEnd.setDown(true)
	require.NoError(t, r.collector.Await(func() bool { return r.backEnd.refusals() >= 60 }))
	r.backEnd.setDown(false)
	r.finish()
}

func TestTheStoresDiskIsFull(t *testing.T) {
	together(t)
	r := newRig(t)
	disk, err := fault.NewDisk(16 << 20)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, disk.Close()) })
	require.NoError(t, exec.Command("mkfs.ext4", "-q", "-m", "0", disk.Path).Run())
	require.NoError(t, exec.Command("mount", "--no-mtab", disk.Path, r.store).Run())
	t.Cleanup(func() { assert.NoError(t, exec.Command("umount", "--no-mtab", "--lazy", r.store).Run()) })
	r.start("")
	ballast, err := os.Create(filepath.Join(r.store, "ballast"))
	require.NoError(t, err)
	defer ballast.Close()
	// A write can fail while some room is left, and the store can live in that. So the disk is kept full.
	require.NoError(t, r.collector.Await(func() bool {
		var full error
		for full == nil {
			_, full = ballast.Write(make([]byte, 1024))
		}
		require.ErrorIs(t, full, syscall.ENOSPC)
		return strings.Contains(r.collector.Output(), "disk is full")
	}))
	r.finish()
}

// The kernel charges the maps and the ring buffer to the group too.
func TestWithin256MiB(t *testing.T) {
	together(t)
	harness.Need(t)
	cramped, err := fault.MemoryLimit(256 << 20)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cramped.Close()) })
	r := newRig(t, sized(2_000_000, "switches"), sized(10_000, "processes"), sized(10_000, "threads"), sized(10_000, "connections"))
	r.start("receivers: {ebpf: {overhead_budget: 100%}}", "sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, cramped.Dir)
	r.churn()
	r.finish()
}

func TestTwoCollectorsWatchOneProgram(t *testing.T) {
	together(t)
	first, second := newRig(t, sized(10_000, "processes")), newRig(t)
	both := fmt.Sprintf("receivers: {ebpf: {targets: {pids: [%d, %d]}}}", first.witness.Process.Pid, second.witness.Process.Pid)
	first.start(both)
	second.start(both)
	first.churn()
	first.finish()
	second.finish()
}

func TestAKillLeavesNothingInTheKernel(t *testing.T) {
	together(t)
	r := newRig(t)
	r.start(fmt.Sprintf(`receivers: {ebpf: {overhead_budget: 100%%, recorder: {pids: [%d], directory: %q},
  live_probes: [{probe: "uprobe:github.com/underspan/underspan/testbed/chaos.nap"}]}}`, r.witness.Process.Pid, t.TempDir()))
	require.NoError(t, r.collector.AwaitOutput("A live probe is attached"))
	objects := objectsOf(t, r.collector)
	counts := map[string]int{}
	for _, o := range objects {
		counts[o.kind]++
	}
	require.True(t, counts["prog"] > 20 && counts["map"] > 20 && counts["link"] > 20, counts)
	r.signal(syscall.SIGKILL)
	require.Error(t, r.collector.Wait())
	assert.NoError(t, r.witness.Await(func() bool {
		for len(objects) > 0 && errors.Is(objects[0].look(), os.ErrNotExist) {
			objects = objects[1:]
		}
		return len(objects) == 0
	}), objects)
	t.Logf("gone: %v", counts)

	// What was in the collector's memory is lost with it, so only the program is judged.
	r.start("")
	r.stopWitness()
}
