package ptracer

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"
)

// Programs read the clock more often than they make any call, and a stop for each reading would
// cost more than all other stops together. So the tracer replaces the kernel's vDSO. The
// replacement has only clock_gettime, which notes each reading in a buffer in the process. The
// other functions of the kernel's vDSO become syscalls.
const (
	vdsoAddress = 0x7fe0_0000_0000

	atCode         = 0x400
	atTrap         = 0x800
	atNext         = 0x1000 // then buffered, isGo and offsets
	atRandomStates = 0x1100
	atSlots        = 0x2000
	trapReturn     = vdsoAddress + atTrap + 7

	slots, slotSize = 256, 1024
	// A slot has these words: time, clock, rsp, rbp, tid, bytes of stack, return address.
	atSlotStack = 56
)

// ClockBuffer collects the readings that were made without a stop. Each clock is
// the monotonic one plus a fixed offset.
type ClockBuffer struct {
	clocks  []int64
	read    func(actor int, key uint32, monotonic time.Duration)
	threads map[int]*clockThread
	copy    [slots * slotSize]byte
}

type clockThread struct {
	process int
	// latest is the time of the thread's last reading that was passed on. A fork copies the buffer,
	// so a reading may be seen twice.
	latest uint64
}

// NewClockBuffer takes each clock's reading at one instant, by its id. Readings
// are passed on late, and in order only for each thread.
func NewClockBuffer(clocks []int64, read func(actor int, key uint32, monotonic time.Duration)) *ClockBuffer {
	return &ClockBuffer{clocks: clocks, read: read, threads: map[int]*clockThread{}}
}

func (t *Task) mapVDSO(b *ClockBuffer) bool {
	if t.inject(unix.SYS_MMAP, vdsoAddress, atSlots+slots*slotSize, unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_FIXED_NOREPLACE, ^uint64(0), 0) != nil {
		return false
	}
	settings := []uint64{0, 0, 0}
	if t.Process.IsGo() {
		settings[2] = 1
	}
	for id := 0; b != nil && id < len(b.clocks); id++ {
		settings = append(settings, uint64(b.clocks[id]-b.clocks[unix.CLOCK_MONOTONIC]))
		if TellsTime(id) {
			settings[1] |= 1 << id
		}
	}
	return t.Write(vdsoAddress, vdsoImage) && t.SetWords(vdsoAddress+atNext, settings...)
}

// drain passes on the readings that a task's process has buffered, and empties a buffer that is
// full and that no thread is still writing to.
func (b *ClockBuffer) drain(t *Task) {
	if b != nil {
		b.drainAt(t, vdsoAddress)
	}
}

func (b *ClockBuffer) drainAt(t *Task, vdso uint64) {
	done := 0
	for all := t.readInto(b.copy[:min(t.Word(vdso+atNext), slots)*slotSize], vdso+atSlots); len(all) >= slotSize; all = all[slotSize:] {
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(all[8*i:]) }
		if word(0) == 0 {
			continue
		}
		actor := int(word(4))
		r := b.threads[actor]
		done++
		if r == nil || word(0) <= r.latest {
			continue
		}
		f := frame{pc: word(6), sp: word(2) + 8, fp: word(3), top: word(2)}
		r.latest = word(0)
		if t.Process.IsGo() {
			f.top, actor = f.fp, r.process
		}
		if word(5) <= slotSize-atSlotStack {
			f.stack = all[atSlotStack:][:word(5)]
		}
		if key := t.clockKey(int(word(1)), &f); key != 0 {
			b.read(actor, key, time.Duration(word(0)))
		}
	}
	if done == slots && t.Write(vdso+atSlots, emptySlots[:]) {
		t.SetWords(vdso+atNext, 0)
	}
}

var emptySlots [slots * slotSize]byte

// vdsoImage is the smallest ELF file that the loaders of glibc, musl and Go accept as a vDSO.
var vdsoImage = func() []byte {
	const (
		atDynamic, atHash, atSymbols, atVersions, atDefinitions, atNames = 0x100, 0x200, 0x220, 0x260, 0x280, 0x300

		names                    = "\x00linux-vdso.so.1\x00LINUX_2.6\x00__vdso_clock_gettime\x00"
		library, version, symbol = 1, 17, 27
		libraryHash, versionHash = 0x0deebfa1, 0x03ae75f6
	)
	type definition struct {
		Version, Flags, Index, Count    uint16
		Hash, Aux, Next, Name, NextName uint32
	}
	image := make([]byte, atNext)
	put := func(at int, values ...any) {
		var b bytes.Buffer
		for _, value := range values {
			_ = binary.Write(&b, binary.LittleEndian, value)
		}
		copy(image[at:], b.Bytes())
	}
	put(0, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1}, Type: uint16(elf.ET_DYN),
		Machine: uint16(elf.EM_X86_64), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 2,
	},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Filesz: atNext, Memsz: atNext, Align: pageSize},
		elf.Prog64{Type: uint32(elf.PT_DYNAMIC), Flags: uint32(elf.PF_R), Off: atDynamic, Vaddr: atDynamic, Filesz: 160, Memsz: 160, Align: 8})
	put(atDynamic, []elf.Dyn64{
		{Tag: int64(elf.DT_SONAME), Val: library}, {Tag: int64(elf.DT_HASH), Val: atHash},
		{Tag: int64(elf.DT_STRTAB), Val: atNames}, {Tag: int64(elf.DT_STRSZ), Val: uint64(len(names))},
		{Tag: int64(elf.DT_SYMTAB), Val: atSymbols}, {Tag: int64(elf.DT_SYMENT), Val: elf.Sym64Size},
		{Tag: int64(elf.DT_VERSYM), Val: atVersions}, {Tag: int64(elf.DT_VERDEF), Val: atDefinitions}, {Tag: int64(elf.DT_VERDEFNUM), Val: 2},
	})
	put(atHash, []uint32{1, 2, 1, 0, 0}) // one bucket, with the one symbol
	put(atSymbols, []elf.Sym64{{}, {Name: symbol, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1, Value: atCode}})
	put(atVersions, []uint16{0, 2})
	put(atDefinitions, []definition{{1, 1, 1, 1, libraryHash, 20, 28, library, 0}, {1, 0, 2, 1, versionHash, 20, 0, version, 0}})
	put(atNames, []byte(names))
	put(atCode, clockCode)
	put(atTrap, trapCode)
	return image
}()
