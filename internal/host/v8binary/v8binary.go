// Package v8binary finds the garbage collector in a program that has V8 linked in.
// Node exports V8's functions for its add-ons, so a stripped binary names them too.
package v8binary

import (
	"bytes"
	"debug/elf"
	"io"
	"math"
	"strings"
)

// Function is a stretch of code, counted from the start of the program's.
type Function struct{ Offset, Size uint32 }

// Every pause has one of these on its stack. Their parameters vary by release.
var entries = [2]string{"_ZN2v88internal4Heap14CollectGarbageE", "_ZN2v88internal18IncrementalMarking4StepE"}

// Node's tables take about 3 MiB.
const leastTable, mostTable = 64 << 10, 32 << 20

// Collector returns the functions by which V8 collects garbage. They are zero for
// any other file.
func Collector(r io.ReaderAt) (found [len(entries)]Function) {
	// debug/elf is not hardened against hostile files.
	defer func() { _ = recover() }()
	file, err := elf.NewFile(r)
	if err != nil || !exports(file, entries[0]) {
		return found
	}
	start := uint64(math.MaxUint64)
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			start = min(start, p.Vaddr)
		}
	}
	symbols, _ := file.DynamicSymbols()
	for _, s := range symbols {
		for i, name := range entries {
			if strings.HasPrefix(s.Name, name) && s.Value >= start && s.Value-start < math.MaxUint32 && uint32(s.Size) > found[i].Size {
				found[i] = Function{uint32(s.Value - start), uint32(s.Size)}
			}
		}
	}
	return found
}

// exports spares most programs the parsing of their symbols.
func exports(file *elf.File, name string) bool {
	symbols := file.SectionByType(elf.SHT_DYNSYM)
	if symbols == nil || symbols.Size < leastTable || int(symbols.Link) >= len(file.Sections) {
		return false
	}
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_ALLOC != 0 && section.Type != elf.SHT_PROGBITS && section.Type != elf.SHT_NOBITS && section.Size > mostTable {
			return false
		}
	}
	table := file.Sections[symbols.Link]
	if symbols.Size > mostTable || table.Size > mostTable {
		return false
	}
	names, _ := table.Data()
	return bytes.Contains(names, []byte(name))
}
