package probe

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

func TestOnlyAnUnexpectedLoadSetsOffTheAlarm(t *testing.T) {
	var alarms atomic.Int32
	p := openWith(t, Options{Alarm: func() { alarms.Add(1) }})
	meter := p.Meter()
	// Each byte is four runs of the syscall probes, and so many make few records.
	calls := func() {
		require.NoError(t, exec.Command("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=50000").Run())
	}
	calls()
	require.Eventually(t, func() bool { return alarms.Load() > 0 }, time.Minute, time.Millisecond)

	require.NoError(t, meter.Expect(slices.Repeat([]Usage{{MaxRuns: 1 << 29}}, len(Groups)), time.Second, time.Second))
	drainAll(t, p)
	calls()
	time.Sleep(100 * time.Millisecond)
	assert.EqualValues(t, 1, alarms.Load(), "once before the drain, and not for what is expected")

	require.NoError(t, meter.Expect(nil, 0, time.Second))
	calls()
	assert.Eventually(t, func() bool { return alarms.Load() == 2 }, time.Minute, time.Millisecond)
}

// keepSysmonBusy makes Go's sysmon retake the only processor from a syscall, again and again.
func keepSysmonBusy() {
	runtime.GOMAXPROCS(1)
	go func() {
		for {
			runtime.Gosched()
		}
	}()
	for {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 200_000}, nil)
	}
}

func TestOfATracedGoProgramOnlySysmonIsThinnedOut(t *testing.T) {
	if os.Getenv("KEEP_SYSMON_BUSY") != "" {
		keepSysmonBusy()
	}
	p := open(t)
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	child.Env = append(os.Environ(), "KEEP_SYSMON_BUSY=1")
	require.NoError(t, child.Start())
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()

	// watch passes on the child's records until enough of them are wanted.
	watch := func(enough int, wanted func(record.Record) bool) {
		for deadline := time.Now().Add(time.Minute); enough > 0; time.Sleep(10 * time.Millisecond) {
			require.False(t, time.Now().After(deadline))
			for _, r := range drainAll(t, p) {
				if r.PID() == record.PID(child.Process.Pid) && wanted(r) {
					enough--
				}
			}
		}
	}
	watch(1, func(r record.Record) bool {
		task := record.Task{Record: r}
		return r.Type() == record.TypeTask && task.IsGo() && assert.NoError(t, p.Traced(r.PID(), task.Started()))
	})
	require.NoError(t, p.Shed(timeline.Untraced))
	thinned, working := map[record.TID]bool{}, map[record.TID]bool{}
	watch(20, func(r record.Record) bool {
		sparse := r.Type() == record.TypeRun && record.Run{Record: r}.Sparse()
		if sparse {
			thinned[r.TID()] = true
		} else if r.Type() == record.TypeGoroutine {
			working[r.TID()] = true
		}
		return sparse
	})
	assert.Len(t, thinned, 1)
	assert.NotEmpty(t, working)
	for tid := range thinned {
		assert.False(t, working[tid], "it runs goroutines")
	}
}
