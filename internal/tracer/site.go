package tracer

import (
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// goBinary says where a Go program's time package reads the clock, and where it draws random numbers.
type goBinary struct {
	entry                      uint64
	readers, timers, collector spans
	draws                      draws
}

// spans are those of some functions' code.
type spans [][2]uint64

func (s spans) contain(pc uint64) bool {
	return slices.ContainsFunc(s, func(span [2]uint64) bool { return pc >= span[0] && pc < span[1] })
}

type binaryID struct {
	device, inode uint64
	modified      unix.Timespec
}

// goBinary returns nil for a program that is not written in Go.
func (tr *Tracer) goBinary(path string) *goBinary {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return nil
	}
	id := binaryID{stat.Dev, stat.Ino, stat.Mtim}
	b, ok := tr.binaries[id]
	if !ok {
		b = readGoBinary(path)
		tr.binaries[id] = b
	}
	return b
}

func readGoBinary(path string) *goBinary {
	in, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer in.Close()
	file, err := elf.NewFile(in)
	if err != nil || file.Section(".go.buildinfo") == nil {
		return nil
	}
	size, _ := in.Seek(0, io.SeekEnd)
	image, _ := unix.Mmap(int(in.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED) // a running program cannot shrink
	defer func() { _ = unix.Munmap(image) }()
	b, text, lines := &goBinary{entry: file.Entry}, file.Section(".text"), file.Section(".gopclntab")
	if lines == nil {
		lines = file.Section(".data.rel.ro.gopclntab")
	}
	if text == nil || lines == nil {
		return b
	}
	start := text.Addr
	if file.Section(".init") != nil { // a C linker puts its own code first
		symbols, _ := file.Symbols()
		if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.text" }); i >= 0 {
			start = symbols[i].Value
		}
	}
	data := section(image, lines)
	if functions, err := gosym.NewTable(nil, gosym.NewLineTable(data, start)); err == nil {
		b.draws = findDraws(file, text.Addr, section(image, text), functions)
		for _, f := range functions.Funcs {
			switch f.Name {
			case "time.now", "time.runtimeNow", "time.runtimeNano":
				b.readers = append(b.readers, [2]uint64{f.Entry, f.End})
			case "runtime.gcMarkTermination":
				b.collector = append(b.collector, [2]uint64{f.Entry, f.End})
			case "time.Sleep":
				b.readers = append(b.readers, [2]uint64{f.Entry, f.End})
				fallthrough
			case "time.when", "time.NewTimer", "time.After", "time.AfterFunc", "time.NewTicker", "time.Tick",
				"time.(*Timer).Reset", "time.(*Ticker).Reset":
				b.timers = append(b.timers, [2]uint64{f.Entry, f.End})
			}
		}
	}
	return b
}

func section(image []byte, s *elf.Section) []byte {
	rest := image[min(s.Offset, uint64(len(image))):]
	return rest[:min(s.FileSize, uint64(len(rest)))]
}

// site tells apart the places from which a task reads the clock. A runtime's own
// readings differ in number from run to run, and must not be taken for the
// program's. Those of Go's scheduler have no site at all.
func (t *Task) site(f *frame) (site uint64, ok, timer bool) {
	b := t.Process.binary
	if b == nil {
		return t.callers(f), true, false
	}
	pc, fp := f.pc, f.fp
	for depth := 0; depth < 8 && (ok || depth < 3) && pc != 0; depth++ {
		if pc -= t.Process.bias; b.collector.contain(pc) { // it reads time.now, with the world stopped
			return 0, false, false
		}
		ok, timer = ok || b.readers.contain(pc), timer || b.timers.contain(pc)
		site, fp, pc = site*31+pc, f.word(fp), f.word(fp+8)
	}
	return site, ok, timer
}

// clockKey is the key of a reading's step, or zero.
func (t *Task) clockKey(id int, f *frame) uint32 {
	site, ok, timer := t.site(f)
	if !ok {
		return 0
	}
	key := uint32((site*31+uint64(id))*0x9e3779b97f4a7c15>>32)&^timerBit | 1
	if timer {
		key |= timerBit
	}
	return key
}

const timerBit = 2

// SetsTimer says whether a reading's key is that of one from which Go sets a timer.
func SetsTimer(key uint32) bool { return key&timerBit != 0 }

// frame is a task's registers as it reads a clock, with the top of its stack.
type frame struct {
	pc, sp, fp uint64
	top        uint64
	stack      []byte
}

// word reads the stack. Beyond the copy it is zero, which ends a walk.
func (f *frame) word(at uint64) uint64 {
	if at < f.top || at-f.top >= uint64(max(0, len(f.stack)-7)) {
		return 0
	}
	return binary.LittleEndian.Uint64(f.stack[at-f.top:])
}

// frame is what clockCode would have put in a slot.
func (t *Task) frame() *frame {
	f := &frame{pc: *t.regs.pc(), sp: t.regs.stack(), fp: t.regs.frame(), top: t.regs.stack()}
	if t.Process.IsGo() { // it calls from the thread's own stack
		f.top = f.fp
	}
	if f.stack = t.Read(f.top, slotSize-atSlotStack); f.pc == trapReturn {
		if f.pc = f.word(f.sp); t.Process.IsGo() {
			f.pc = t.Word(f.sp)
		}
		f.sp += 8
	}
	return f
}
