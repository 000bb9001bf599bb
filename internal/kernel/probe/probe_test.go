package probe

import (
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// open watches the test's children.
func open(t *testing.T) *Probes { return openWith(t, Options{}) }

func needProbes(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test watches live programs")
	}
	if len(MissingCapabilities()) > 0 && os.Getenv("CI") == "" {
		t.Skip("this test needs CAP_BPF and CAP_PERFMON")
	}
}

func openWith(t *testing.T, o Options) *Probes {
	t.Helper()
	needProbes(t)
	o.Targets, o.Groups, o.BufferBytes, o.ReadHeaders = Targets{PIDs: []uint32{uint32(os.Getpid())}}, Optional, 8<<20, true
	p, err := Open(o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	for _, status := range p.Statuses {
		rejected, _ := errors.AsType[*ebpf.VerifierError](status.Err)
		require.NoError(t, status.Err, "%s: %-30v", status.Group.Name, rejected)
	}
	return p
}

func drainAll(t *testing.T, p *Probes) (records []record.Record) {
	t.Helper()
	_, err := p.Drain(func(c timeline.Chunk) {
		for rest := append([]byte(nil), c.Records...); len(rest) > 0; {
			r, after, err := record.Next(rest)
			require.NoError(t, err)
			records, rest = append(records, r), after
		}
	})
	require.NoError(t, err)
	return records
}

func TestSlicesAdjoinAndBelongToTargetsAlone(t *testing.T) {
	p := open(t)
	child := exec.Command("dd", "if=/dev/zero", "of="+t.TempDir()+"/file", "bs=4096", "count=50", "oflag=dsync")
	require.NoError(t, child.Run())

	var last record.Time
	var writes int
	for _, r := range drainAll(t, p) {
		assert.NotEqual(t, record.PID(os.Getpid()), r.PID(), "the collector never watches itself")
		if r.PID() != record.PID(child.Process.Pid) {
			continue
		}
		if r.Type() == record.TypeRun || r.Type() == record.TypeWait {
			assert.True(t, last == 0 || last == r.Start(), "a hole of %s", r.Start().Sub(last))
			last = r.End()
		}
		if run := (record.Run{Record: r}); r.Type() == record.TypeRun {
			for i := range run.Calls() {
				if call := run.Call(i); call.FD == 1 {
					writes += call.Count
				}
			}
		}
	}
	assert.Equal(t, 50, writes)
}

func TestDrainAllocatesNothingPerRecord(t *testing.T) {
	p := open(t)
	var drained Drained
	work := func() { require.NoError(t, exec.Command("sh", "-c", "dd if=/dev/zero bs=1 count=200000 | cat").Run()) }
	allocations := testing.AllocsPerRun(1, func() {
		work()
		var err error
		drained, err = p.Drain(func(timeline.Chunk) {})
		require.NoError(t, err)
	})
	require.Greater(t, drained.Records, uint64(300))
	assert.Less(t, allocations-testing.AllocsPerRun(1, work), 50.0)
}

func TestTheWatermarkPassesARunningTarget(t *testing.T) {
	p := open(t)
	spinner := exec.Command("sh", "-c", "while :; do :; done")
	require.NoError(t, spinner.Start())
	defer func() { _, _ = spinner.Process.Kill(), spinner.Wait() }()
	time.Sleep(50 * time.Millisecond)
	var watermark, recorded record.Time
	for range 20 {
		_, err := p.Drain(func(c timeline.Chunk) {
			watermark = c.To
			for r, rest, err := record.Next(c.Records); err == nil; r, rest, err = record.Next(rest) {
				if r.Type() == record.TypeRun {
					assert.GreaterOrEqual(t, r.Start().Add(20*time.Millisecond), c.From, "a run came after the watermark had passed it")
					recorded = r.End()
				}
			}
		})
		require.NoError(t, err)
		time.Sleep(3 * time.Millisecond)
	}
	assert.Positive(t, recorded, "ticks cut a run that never ends")
	assert.Positive(t, watermark)
}

func TestEveryProgramLeavesTheVerifierRoom(t *testing.T) {
	for _, o := range []Options{{}, {Counting: true}, {Counting: true, NoTimeline: true}} {
		for _, collection := range openWith(t, o).groups {
			for name, program := range collection.programs.Programs {
				info, err := program.Info()
				require.NoError(t, err)
				walked, _ := info.VerifiedInstructions()
				t.Log(o.Counting, o.NoTimeline, name, walked)
				assert.Less(t, walked, uint32(250_000), name)
			}
		}
	}
}
