package elffile

import (
	"debug/elf"
	"math"
)

// Entry is where the program starts.
func (o *Object) Entry() uint64 { return o.file.Entry }

// CodeEnd is the address after its last executable segment, or 0.
func (o *Object) CodeEnd() (end uint64) {
	for _, p := range o.file.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			end = p.Vaddr + p.Memsz
		}
	}
	return end
}

// CodeStart is the address at which its code begins.
func (o *Object) CodeStart() uint64 {
	start := uint64(math.MaxUint64)
	for _, p := range o.file.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			start = min(start, p.Vaddr)
		}
	}
	return start
}
