package probe

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestMetricsAloneWriteNoRecord(t *testing.T) {
	p := openWith(t, Options{Counting: true, NoTimeline: true})
	c := p.Counter()
	require.NoError(t, exec.Command("dd", "if=/dev/zero", "of="+t.TempDir()+"/file", "bs=4096", "count=50", "conv=fsync", "status=none").Run())
	assert.Empty(t, drainAll(t, p))
	assert.True(t, c.Urgent(), "a process is new")
	var writes uint64
	_, err := c.Take(func(cell Cell) {
		if o, _ := c.Owner(cell.Owner); cell.Measure == Call && cell.Label == unix.SYS_WRITE && o.Executable == "dd" {
			writes += cell.Count
		}
	})
	require.NoError(t, err)
	assert.EqualValues(t, 50, writes)
	assert.False(t, c.Urgent())
}

// Programs of different names share no owner, so enough of them fill the table.
func TestWhatFindsNoCellIsCountedAsOverflowAndNothingStaysBehind(t *testing.T) {
	const programs = 1500
	p, dir := openWith(t, Options{Counting: true, NoTimeline: true}), t.TempDir()
	require.NoError(t, exec.Command("cp", "/bin/true", dir).Run())
	c := p.Counter()
	take := func() (calls, spilled uint64) {
		uncounted, err := c.Take(func(cell Cell) {
			if cell.Measure == Call {
				calls += cell.Count
				if cell.Owner == Overflow {
					spilled += cell.Count
				}
			}
		})
		require.NoError(t, err)
		assert.Zero(t, uncounted)
		return calls, spilled
	}
	run := func(i int) {
		name := filepath.Join(dir, fmt.Sprint("true", i))
		require.NoError(t, os.Link(filepath.Join(dir, "true"), name))
		require.NoError(t, exec.Command(name).Run())
	}
	take()
	run(0)
	each, _ := take()
	for i := range programs {
		run(1 + i)
	}
	calls, spilled := take()
	assert.InEpsilon(t, programs*each, calls, 0.01)
	assert.Positive(t, spilled)
	for range 2 {
		calls, _ = take()
		assert.Zero(t, calls)
	}
}

// Two processes pass a byte back and forth on one CPU, so an operation is two switches.
func BenchmarkSwitch(b *testing.B) {
	for name, o := range map[string]Options{"timeline": {}, "both": {Counting: true}, "metrics": {Counting: true, NoTimeline: true}} {
		b.Run(name, func(b *testing.B) {
			o.Targets, o.BufferBytes = Targets{PIDs: []uint32{uint32(os.Getpid())}}, 1<<28
			p, err := Open(o)
			require.NoError(b, err)
			defer p.Close()
			const script = `pipe(A, B); pipe(C, D); ($in, $out) = fork ? (syswrite(D, 1) && \*A, \*D) : (\*C, \*B); sysread($in, $_, 1), syswrite($out, 1) for 1..shift; wait`
			b.ResetTimer()
			require.NoError(b, exec.Command("taskset", "-c", "0", "perl", "-e", script, fmt.Sprint(b.N)).Run())
			b.StopTimer()
		})
	}
}
