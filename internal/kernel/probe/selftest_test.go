package probe

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/cilium/ebpf/asm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

func TestTheSelfTestNamesWhatIsUntrue(t *testing.T) {
	known := event{pid: 10, tid: 11, from: time.Unix(1000, 0), to: time.Unix(1000, 1e6)}
	const at, offset = uint64(time.Second + 500*time.Microsecond), 999 * time.Second
	assert.Nil(t, known.compare(probesSelfTestResult{Time: at, Pid: 10, Tid: 11, Nr: unix.SYS_NANOSLEEP}, offset))
	for want, seen := range map[string]probesSelfTestResult{
		"no probe saw":            {},
		"thread 11 of process 11": {Time: at, Pid: 11, Tid: 11, Nr: unix.SYS_NANOSLEEP},
		"thread 10 of process 10": {Time: at, Pid: 10, Tid: 10, Nr: unix.SYS_NANOSLEEP},
		"for -1":                  {Time: at, Pid: 10, Tid: 11, Nr: -1},
		"off by 2.5ms":            {Time: at + 2e6, Pid: 10, Tid: 11, Nr: unix.SYS_NANOSLEEP},
		"off by 1.5ms":            {Time: at - 2e6, Pid: 10, Tid: 11, Nr: unix.SYS_NANOSLEEP},
	} {
		err := known.compare(seen, offset)
		require.NotNil(t, err, want)
		assert.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, ErrSelfTest)
	}
}

func TestTheSelfTestFindsAWrongClock(t *testing.T) {
	p := open(t)
	require.NoError(t, p.selfTest(nil))
	p.reader.skew += time.Hour
	assert.ErrorContains(t, p.selfTest(nil), "the probes' clock is off by")
}

func TestAGroupThatTheKernelRefusesIsDroppedAlone(t *testing.T) {
	open(t) // fails first if the privileges are lacking
	p, err := Open(Options{Targets: Targets{PIDs: []uint32{uint32(os.Getpid())}}, BufferBytes: 1 << 20})
	require.NoError(t, err)
	defer p.Close()
	p.spec.Programs[probesProgOnRetransmit].Instructions = asm.Instructions{asm.Return()} // the verifier rejects a return with no result
	var want []string
	for _, g := range Groups {
		if err := p.Attach(g); g.Name == TCP.Name {
			assert.ErrorContains(t, err, probesProgOnRetransmit)
		} else {
			assert.NoError(t, err)
			want = append(want, g.Name)
		}
	}
	p.Attached() // the next call covers the time since this one
	assert.Equal(t, want, p.Attached())

	child := exec.Command("sleep", "0.01")
	require.NoError(t, child.Run())
	var its int
	for _, r := range drainAll(t, p) {
		if r.PID() == record.PID(child.Process.Pid) {
			its++
		}
	}
	assert.Positive(t, its)
}
