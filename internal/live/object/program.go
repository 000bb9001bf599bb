package object

import "debug/elf"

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

// GoFunctions lists those of Go's own table, by address. It gives neither any nor an error
// for a program in another language.
func (o *Object) GoFunctions() ([]Function, error) { return o.goFunctions() }
