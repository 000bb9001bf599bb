package ptracer

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data.
const (
	atNumber = 0
	atArch   = 4
	atPC     = 8
	atArgs   = 16
)

// filter returns a seccomp program that traps the chosen rows. Calls of another
// ABI have other numbers, and fail with ENOSYS.
func filter(traps func(*Row) bool, recording bool) (program []byte) {
	emit := func(code uint16, yes, no uint8, k uint32) {
		program = binary.LittleEndian.AppendUint32(append(binary.LittleEndian.AppendUint16(program, code), yes, no), k)
	}
	load := func(at uint32) { emit(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, 0, 0, at) }
	jump := func(test uint16, k uint32, yes, no uint8) { emit(unix.BPF_JMP|test|unix.BPF_K, yes, no, k) }
	answer := func(action uint32) { emit(unix.BPF_RET|unix.BPF_K, 0, 0, action) }

	load(atArch)
	jump(unix.BPF_JEQ, auditArch, 0, 2)
	load(atNumber)
	jump(unix.BPF_JGE, 1<<30, 0, 1)
	answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
	// only traps a call if some bits of an argument have one of these values.
	only := func(nr int, arg Arg, mask uint32, values ...uint32) {
		jump(unix.BPF_JEQ, uint32(nr), 0, uint8(len(values)+4))
		load(atArgs + 8*uint32(arg-1))
		emit(unix.BPF_ALU|unix.BPF_AND|unix.BPF_K, 0, 0, mask)
		for i, value := range values {
			jump(unix.BPF_JEQ, value, uint8(len(values)-i), 0)
		}
		answer(unix.SECCOMP_RET_ALLOW)
		answer(unix.SECCOMP_RET_TRACE)
	}
	for nr := range table {
		switch row := &table[nr]; {
		case !traps(row) && row.Name != "restart_syscall":
		case row.Name == "clock_gettime": // not trapped when clockCode makes the call
			jump(unix.BPF_JEQ, uint32(nr), 0, 6)
			load(atPC + 4)
			jump(unix.BPF_JEQ, vdsoAddress>>32, 0, 3)
			load(atPC)
			jump(unix.BPF_JGE, atTrap, 1, 0)
			answer(unix.SECCOMP_RET_ALLOW)
			answer(unix.SECCOMP_RET_TRACE)
		case recording && (row.Kind == Futex || row.Kind == Sleep):
			// Go's scheduler makes these calls all the time, from the low addresses where Go is
			// linked, and they have no steps. A futex wait with no timeout has no step either.
			jump(unix.BPF_JEQ, uint32(nr), 0, 6)
			load(atPC + 4)
			jump(unix.BPF_JEQ, 0, 2, 0)
			load(atArgs + 8*uint32(row.Timeout-1))
			jump(unix.BPF_JEQ, 0, 0, 1)
			answer(unix.SECCOMP_RET_ALLOW)
			answer(unix.SECCOMP_RET_TRACE)
		case row.Kind == Map:
			only(nr, 4, unix.MAP_SHARED|unix.MAP_ANONYMOUS, unix.MAP_SHARED)
		case row.Kind == Futex:
			only(nr, 2, FutexCommand, FutexWait, FutexWaitBitset)
		default:
			jump(unix.BPF_JEQ, uint32(nr), 0, 1)
			answer(unix.SECCOMP_RET_TRACE)
		}
	}
	answer(unix.SECCOMP_RET_ALLOW)
	return program
}

// Parts of a futex operation.
const (
	FutexCommand    = 0x7f
	FutexWait       = 0
	FutexWaitBitset = 9
	FutexRealtime   = 0x100
)
