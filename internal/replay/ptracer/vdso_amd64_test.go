package ptracer

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"
)

// clockCode is assembled by hand, so nothing else ties its displacements to the constants.
func TestTheClockCodeReachesOnlyItsOwnPlaces(t *testing.T) {
	require.LessOrEqual(t, atCode+len(clockCode), atTrap)
	starts, jumps, places := map[int]bool{atTrap: true}, []int{}, []int{}
	for at := atCode; at < atCode+len(clockCode); {
		instruction, err := x86asm.Decode(vdsoImage[at:], 64)
		require.NoError(t, err)
		starts[at], at = true, at+instruction.Len
		for _, arg := range instruction.Args {
			if jump, ok := arg.(x86asm.Rel); ok {
				jumps = append(jumps, at+int(jump))
			} else if memory, ok := arg.(x86asm.Mem); ok && memory.Base == x86asm.RIP {
				places = append(places, at+int(memory.Disp))
			}
		}
	}
	for _, target := range jumps {
		assert.True(t, starts[target], "%#x", target)
	}
	const buffered, isGo, offsets = atNext + 8, atNext + 16, atNext + 24
	assert.Equal(t, []int{buffered, atNext, atSlots, isGo, offsets}, places)
	assert.Equal(t, syscallInstruction, vdsoImage[trapReturn-vdsoAddress-2:trapReturn-vdsoAddress])
}

func TestTheVDSOIsASharedObject(t *testing.T) {
	file, err := elf.NewFile(bytes.NewReader(vdsoImage))
	require.NoError(t, err)
	assert.Equal(t, []any{elf.ET_DYN, elf.PT_LOAD, elf.PT_DYNAMIC}, []any{file.Type, file.Progs[0].Type, file.Progs[1].Type})
}

// A Go program whose functions each have 256 bytes.
const inNow, inTimer, inGC, inMain, inOther = 0x110, 0x210, 0x310, 0x410, 0x510

func goTask() *Task {
	return &Task{ID: os.Getpid(), Process: &Process{binary: &goBinary{readers: spans{{0x100, 0x200}}, timers: spans{{0x200, 0x300}}, gc: spans{{0x300, 0x400}}}}}
}

// goFrame returns a stack whose frame pointers lead through some callers, the innermost first.
func goFrame(pcs ...uint64) *frame {
	f := &frame{pc: pcs[0], fp: 0x8000, top: 0x8000}
	for i, pc := range pcs[1:] {
		f.stack = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(f.stack, f.top+16*uint64(i+1)), pc)
	}
	return f
}

func TestAGoProgramsReadingsAreKeyedByTheirCallers(t *testing.T) {
	key := func(pcs ...uint64) uint32 { return goTask().clockKey(unix.CLOCK_MONOTONIC, goFrame(pcs...)) }
	plain := key(inNow, inMain)
	assert.True(t, plain&1 == 1 && !SetsTimer(plain))
	assert.True(t, SetsTimer(key(inNow, inTimer, inMain)))
	assert.NotEqual(t, plain, key(inNow, inOther))
	assert.NotEqual(t, plain, goTask().clockKey(unix.CLOCK_REALTIME, goFrame(inNow, inMain)))
	assert.Zero(t, key(inOther, inMain), "the scheduler's own reading")
	assert.Zero(t, key(inNow, inGC), "the garbage collector's")

	moved := goTask()
	moved.Process.bias = 0x5000
	assert.Equal(t, plain, moved.clockKey(unix.CLOCK_MONOTONIC, goFrame(0x5000+inNow, 0x5000+inMain)))
}

func TestBufferedReadingsArePassedOnOnce(t *testing.T) {
	const size, thread, process = atSlots + slots*slotSize, 8, 7
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(memory)) }()
	vdso := uint64(uintptr(unsafe.Pointer(&memory[0])))

	var times []time.Duration
	task := goTask()
	b := NewClockBuffer(nil, func(actor int, key uint32, at time.Duration) {
		assert.Equal(t, []any{process, task.clockKey(unix.CLOCK_MONOTONIC, goFrame(inNow, inMain))}, []any{actor, key})
		times = append(times, at)
	})
	b.threads[thread] = &clockThread{process: process}
	fill := func(slot, at uint64) {
		task.SetWords(vdso+atSlots+slot*slotSize, at, unix.CLOCK_MONOTONIC, 0, 0x8000, thread, 16, inNow, 0x8010, inMain)
	}
	task.SetWords(vdso+atNext, slots+3)
	for slot := range uint64(slots - 1) {
		fill(slot, slot+1)
	}
	b.drainAt(task, vdso)
	assert.Len(t, times, slots-1)
	assert.EqualValues(t, slots+3, task.Word(vdso+atNext), "a thread is still writing the last slot")
	fill(slots-1, 999)
	b.drainAt(task, vdso)
	assert.Equal(t, []time.Duration{slots - 1, 999}, times[slots-2:])
	assert.Equal(t, []uint64{0, 0}, []uint64{task.Word(vdso + atNext), task.Word(vdso + atSlots)})
}
