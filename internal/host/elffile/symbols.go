package elffile

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Function is a named stretch of code. Its Size is 0 if the file does not say.
type Function struct {
	Name          string
	Address, Size uint64
	Go            bool
	// Indirect is set if this code only chooses an implementation, at load time.
	Indirect bool
}

// Functions lists them by address, from Go's own table and from the symbols of this file
// and of its debug file, which may be nil.
func (o *Object) Functions(debug *Object) ([]Function, error) {
	functions, err := o.GoFunctions()
	if err != nil {
		return nil, fmt.Errorf("its Go function table: %w", err)
	}
	var goStart, goEnd uint64
	if n := len(functions); n > 0 {
		goStart, goEnd = functions[0].Address, functions[n-1].Address+functions[n-1].Size
	}
	for _, file := range []*Object{o, debug} {
		if file == nil {
			continue
		}
		for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
			symbols, err := file.symbols(kind)
			if err != nil {
				return nil, err
			}
			// C that Go's own linker placed among the Go functions is in both tables.
			functions = append(functions, slices.DeleteFunc(symbols, func(f Function) bool {
				return !o.isCode(f.Address) || f.Address >= goStart && f.Address < goEnd && strings.Contains(f.Name, ".")
			})...)
		}
	}
	nameBytes := 0
	for _, f := range functions {
		if nameBytes += len(f.Name); nameBytes > maxTableBytes {
			return nil, fmt.Errorf("its functions' names come to over %d bytes", maxTableBytes)
		}
	}
	slices.SortFunc(functions, func(a, b Function) int {
		if a.Address != b.Address {
			return cmp.Compare(a.Address, b.Address)
		}
		if a.Name != b.Name || a.Go == b.Go {
			return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(b.Size, a.Size))
		} else if a.Go { // of two that are alike, the first is kept
			return -1
		}
		return 1
	})
	return slices.CompactFunc(functions, func(a, b Function) bool { return a.Address == b.Address && a.Name == b.Name }), nil
}

// Stripped reports whether the file lacks a full symbol table.
func (o *Object) Stripped() bool { return o.file.SectionByType(elf.SHT_SYMTAB) == nil }

func (o *Object) symbols(kind elf.SectionType) (functions []Function, err error) {
	section := o.file.SectionByType(kind)
	if section == nil || int(section.Link) >= len(o.file.Sections) {
		return nil, nil
	}
	table, err := o.section(section, maxFunctions*elf.Sym64Size)
	if err != nil {
		return nil, err
	}
	text, err := o.section(o.file.Sections[section.Link], maxTableBytes)
	if err != nil {
		return nil, err
	}
	for names := string(text); len(table) >= elf.Sym64Size; table = table[elf.Sym64Size:] {
		kind := elf.ST_TYPE(table[4])
		if kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC || elf.SectionIndex(le.Uint16(table[6:])) == elf.SHN_UNDEF {
			continue
		}
		if name, _, _ := strings.Cut(nameAt(names, uint64(le.Uint32(table))), "@"); name != "" {
			functions = append(functions, Function{Name: name, Address: le.Uint64(table[8:]), Size: le.Uint64(table[16:]), Indirect: kind == elf.STT_GNU_IFUNC})
		}
	}
	return functions, nil
}

// SymbolBytes is the size of its symbol tables, with their names.
func (o *Object) SymbolBytes() (sum uint64) {
	for _, name := range []string{".symtab", ".strtab", ".dynsym", ".dynstr"} {
		if s := o.file.Section(name); s != nil && s.Type != elf.SHT_NOBITS {
			sum += min(s.FileSize, 1<<40)
		}
	}
	return sum
}

// Exported returns the address of a symbol of any kind that the file exports, or 0.
func (o *Object) Exported(name string) uint64 {
	table, _ := o.section(o.file.Section(".dynsym"), maxNoteBytes)
	text, _ := o.section(o.file.Section(".dynstr"), maxNoteBytes)
	for names := string(text); len(table) >= elf.Sym64Size; table = table[elf.Sym64Size:] {
		if nameAt(names, uint64(le.Uint32(table))) == name {
			return le.Uint64(table[8:])
		}
	}
	return 0
}

// Demangled is a C++ or Rust name without its parameters, cut at 2^bits bytes. Any other symbol stays as it is.
func Demangled(symbol string, bits int) (name string) {
	defer func() {
		if recover() != nil { // the symbol is any process's to choose
			name = symbol
		}
	}()
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.MaxLength(bits))
}
