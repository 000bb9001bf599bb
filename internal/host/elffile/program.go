package elffile

import (
	"bytes"
	"debug/elf"
	"io"
	"math"
)

// Entry is the address at which the program starts.
func (o *Object) Entry() uint64 { return o.file.Entry }

// Segments lists the file's segments of one type, in the order of their headers. Reading
// from them counts against the Object's limit.
func (o *Object) Segments(kind elf.ProgType) (segments []*elf.Prog) {
	for _, p := range o.file.Progs {
		if p.Type == kind {
			segments = append(segments, p)
		}
	}
	return segments
}

func isExecutable(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 }

// CodeEnd is the address after the last executable segment, or 0 if there is none.
func (o *Object) CodeEnd() (end uint64) {
	for _, p := range o.file.Progs {
		if isExecutable(p) {
			end = p.Vaddr + p.Memsz
		}
	}
	return end
}

// CodeStart is the address of the lowest executable segment, or math.MaxUint64 if there is none.
func (o *Object) CodeStart() uint64 {
	start := uint64(math.MaxUint64)
	for _, p := range o.file.Progs {
		if isExecutable(p) {
			start = min(start, p.Vaddr)
		}
	}
	return start
}

// Interpreter returns the path of the dynamic linker that a program for any machine asks
// for. It is "" for a static program, and for a file that is not ELF.
func Interpreter(r io.ReaderAt) string {
	const maxPath = 4096
	o, err := parse(r)
	if err != nil {
		return ""
	}
	segments := o.Segments(elf.PT_INTERP)
	if len(segments) == 0 {
		return ""
	}
	name, _ := io.ReadAll(io.LimitReader(segments[0].Open(), maxPath))
	return string(bytes.TrimRight(name, "\x00"))
}
