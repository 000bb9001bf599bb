package ptracer

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

const (
	allow, trace, refuse = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_TRACE, unix.SECCOMP_RET_ERRNO | int(unix.ENOSYS)
	// Where code lies in a shared library, and in a Go program.
	libraryPC, goPC = 0x7f12_0000_1000, 0x40_1000
)

// runFilter loads a filter into a virtual machine, and returns a function that asks it about a call.
func runFilter(t require.TestingT, program []byte) func(arch uint32, nr int, pc uint64, args ...uint64) int {
	raw := make([]bpf.RawInstruction, len(program)/8)
	_, err := binary.Decode(program, binary.LittleEndian, raw)
	require.NoError(t, err)
	require.Less(t, len(raw), unix.BPF_MAXINSNS)
	instructions, known := bpf.Disassemble(raw)
	require.True(t, known)
	vm, err := bpf.NewVM(instructions)
	require.NoError(t, err)
	return func(arch uint32, nr int, pc uint64, args ...uint64) int {
		// The machine loads words in network order, and the kernel in its own.
		data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(nr)), arch)
		for _, word := range append(append([]uint64{pc}, args...), make([]uint64, 6-len(args))...) {
			data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, uint32(word)), uint32(word>>32))
		}
		action, err := vm.Run(data)
		require.NoError(t, err)
		return action
	}
}

func TestTheFilterTrapsExactlyTheChosenKinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kinds := rapid.Uint64().Draw(t, "a bit for each kind")
		traps := func(row *Row) bool { return row.Kind != Native && kinds>>row.Kind&1 == 1 }
		ask := runFilter(t, filter(traps, rapid.Bool().Draw(t, "recording")))
		for nr := range len(table) + 10 {
			want := allow
			if nr < len(table) && (traps(&table[nr]) || nr == unix.SYS_RESTART_SYSCALL) {
				want = trace
			}
			// These arguments make a futex wait with a timeout, and a mapping shared.
			require.Equal(t, want, ask(auditArch, nr, libraryPC, 1, FutexWait, 1, unix.MAP_SHARED), nr)
		}
	})
}

func TestTheFilterPassesCallsThatNeedNoStop(t *testing.T) {
	const private, wake, timeout = 128, 1, 0x7ffc_1000
	all := func(row *Row) bool { return row.Kind != Native }
	recording, replaying := runFilter(t, filter(all, true)), runFilter(t, filter(all, false))
	for name, c := range map[string]struct {
		nr                 int
		pc                 uint64
		args               []uint64
		recorded, replayed int
	}{
		"a buffered reading":    {unix.SYS_CLOCK_GETTIME, vdsoAddress + atCode + 0x100, nil, allow, allow},
		"a reading that traps":  {unix.SYS_CLOCK_GETTIME, trapReturn, nil, trace, trace},
		"a reading by Go":       {unix.SYS_CLOCK_GETTIME, atCode, nil, trace, trace},
		"a timed wait":          {unix.SYS_FUTEX, libraryPC, []uint64{1, FutexWaitBitset | private | FutexRealtime, 0, timeout}, trace, trace},
		"a wait with no limit":  {unix.SYS_FUTEX, libraryPC, []uint64{1, FutexWait | private}, allow, trace},
		"a wake":                {unix.SYS_FUTEX, libraryPC, []uint64{1, wake | private}, allow, allow},
		"Go's scheduler waits":  {unix.SYS_FUTEX, goPC, []uint64{1, FutexWait, 0, timeout}, allow, trace},
		"Go's scheduler sleeps": {unix.SYS_NANOSLEEP, goPC, []uint64{timeout}, allow, trace},
		"a private mapping":     {unix.SYS_MMAP, libraryPC, []uint64{0, 0, 0, unix.MAP_PRIVATE}, allow, allow},
		"a mapping of no file":  {unix.SYS_MMAP, libraryPC, []uint64{0, 0, 0, unix.MAP_SHARED | unix.MAP_ANONYMOUS}, allow, allow},
		"a call of x32":         {1<<30 | unix.SYS_READ, libraryPC, nil, refuse, refuse},
	} {
		assert.Equal(t, c.recorded, recording(auditArch, c.nr, c.pc, c.args...), name)
		assert.Equal(t, c.replayed, replaying(auditArch, c.nr, c.pc, c.args...), name)
	}
	assert.Equal(t, refuse, recording(unix.AUDIT_ARCH_I386, unix.SYS_GETPID, libraryPC))
}
