package tracer

import (
	"debug/elf"
	"debug/gosym"
	"slices"

	"golang.org/x/sys/unix"
)

// goBinary says where a Go program's time package reads the clock, and where it draws random numbers.
type goBinary struct {
	entry   uint64
	readers [][2]uint64
	draws   draws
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
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if file.Section(".go.buildinfo") == nil {
		return nil
	}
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
	data, _ := lines.Data()
	if functions, err := gosym.NewTable(nil, gosym.NewLineTable(data, start)); err == nil {
		b.draws = findDraws(file, text, functions)
		for _, f := range functions.Funcs {
			switch f.Name {
			case "time.now", "time.runtimeNow", "time.runtimeNano", "time.Sleep":
				b.readers = append(b.readers, [2]uint64{f.Entry, f.End})
			}
		}
	}
	return b
}

// site tells apart the places from which a task reads the clock. A runtime's own
// readings differ in number from run to run, and must not be taken for the
// program's. Those of Go's scheduler have no site at all.
func (t *Task) site() (site uint64, ok bool) {
	b := t.Process.binary
	if b == nil {
		return t.callers(), true
	}
	pc, frame := *t.regs.pc(), t.regs.frame()
	for depth := 0; depth < 8 && (ok || depth < 3); depth++ {
		pc -= t.Process.bias
		ok = ok || slices.ContainsFunc(b.readers, func(r [2]uint64) bool { return pc >= r[0] && pc < r[1] })
		if site = site*31 + pc; frame == 0 {
			break
		}
		words := t.Words(frame, 2)
		frame, pc = words[0], words[1]
	}
	return site, ok
}
