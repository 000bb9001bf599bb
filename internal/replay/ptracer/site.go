package ptracer

import (
	"encoding/binary"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/elffile"
)

// goBinary says where a Go program's time package reads the clock, and where it draws random numbers.
type goBinary struct {
	entry               uint64
	readers, timers, gc spans
	random              randomCalls
}

// spans are the address ranges of some functions' code.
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
		if file, err := os.Open(path); err == nil {
			b = readGoBinary(file)
			_ = file.Close()
		}
		tr.binaries[id] = b
	}
	return b
}

func readGoBinary(file io.ReaderAt) *goBinary {
	o, err := elffile.Open(file)
	if err != nil {
		return nil
	}
	// An error is about a Go program's table, and leaves its readings without sites.
	functions, err := o.GoFunctions()
	if functions == nil && err == nil {
		return nil
	}
	b := &goBinary{entry: o.Entry(), random: findRandomCalls(o, functions)}
	for _, f := range functions {
		switch code := [2]uint64{f.Address, f.Address + f.Size}; f.Name {
		case "time.now", "time.runtimeNow", "time.runtimeNano":
			b.readers = append(b.readers, code)
		case "runtime.gcMarkTermination":
			b.gc = append(b.gc, code)
		case "time.Sleep":
			b.readers = append(b.readers, code)
			fallthrough
		case "time.when", "time.NewTimer", "time.After", "time.AfterFunc", "time.NewTicker", "time.Tick",
			"time.(*Timer).Reset", "time.(*Ticker).Reset":
			b.timers = append(b.timers, code)
		}
	}
	return b
}

// site tells apart the places from which a task reads the clock. A runtime's own readings differ in
// number from run to run, and must not be taken for the program's. The readings of Go's scheduler
// have no site at all.
func (t *Task) site(f *frame) (site uint64, ok, timer bool) {
	b := t.Process.binary
	if b == nil {
		return t.callers(f), true, false
	}
	pc, fp := f.pc, f.fp
	for depth := 0; depth < 8 && (ok || depth < 3) && pc != 0; depth++ {
		pc -= t.Process.bias
		if b.gc.contain(pc) { // the garbage collector calls time.now, with the world stopped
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

// SetsTimer says whether a key belongs to a clock reading from which Go sets a timer.
func SetsTimer(key uint32) bool { return key&timerBit != 0 }

// frame is a task's registers as it reads a clock, with the top of its stack.
type frame struct {
	pc, sp, fp uint64
	top        uint64
	stack      []byte
}

// word reads the stack. Beyond the copy it returns zero, which ends a walk.
func (f *frame) word(at uint64) uint64 {
	if at < f.top || at-f.top >= uint64(max(0, len(f.stack)-7)) {
		return 0
	}
	return binary.LittleEndian.Uint64(f.stack[at-f.top:])
}

// frame returns the registers and stack of a trapped reading, as clockCode would have put them in a
// slot.
func (t *Task) frame() *frame {
	f := &frame{pc: *t.regs.pc(), sp: t.regs.stack(), fp: t.regs.frame(), top: t.regs.stack()}
	if t.Process.IsGo() { // Go calls the vDSO on the thread's stack, and the frame pointer leads to the goroutine's
		f.top = f.fp
	}
	f.stack = t.Read(f.top, slotSize-atSlotStack)
	if f.pc == trapReturn {
		f.pc = f.word(f.sp)
		if t.Process.IsGo() {
			f.pc = t.Word(f.sp)
		}
		f.sp += 8
	}
	return f
}
