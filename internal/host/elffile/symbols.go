package elffile

import (
	"cmp"
	"debug/elf"
	"fmt"
	"iter"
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

// Functions lists the file's functions by address, from Go's own table and from the symbols of this file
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
			symbols, err := file.functionSymbols(kind)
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
		nameBytes += len(f.Name)
		if nameBytes > maxTableBytes {
			return nil, fmt.Errorf("its functions' names come to over %d bytes", maxTableBytes)
		}
	}
	slices.SortFunc(functions, func(a, b Function) int {
		if a.Address != b.Address {
			return cmp.Compare(a.Address, b.Address)
		}
		if a.Name != b.Name || a.Go == b.Go {
			return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(b.Size, a.Size))
		} else if a.Go { // of two with the same name and address, the first is kept
			return -1
		}
		return 1
	})
	return slices.CompactFunc(functions, func(a, b Function) bool { return a.Address == b.Address && a.Name == b.Name }), nil
}

// Stripped reports whether the file lacks a full symbol table.
func (o *Object) Stripped() bool { return o.file.SectionByType(elf.SHT_SYMTAB) == nil }

// Symbol is an entry of a symbol table.
type Symbol struct {
	// Name is "" if it is over 2 KiB long.
	Name        string
	Type        elf.SymType
	Value, Size uint64
	// Defined is false for a symbol that the file imports.
	Defined bool
}

// DynamicSymbols yields the symbols that the file exports or imports, each with the index
// by which relocations refer to it. It fails if their table or their names are over maxBytes.
func (o *Object) DynamicSymbols(maxBytes uint64) (iter.Seq2[int, Symbol], error) {
	return o.symbols(elf.SHT_DYNSYM, maxBytes, maxBytes)
}

// symbols reads the table of one type. The sequence is empty if the file has no such
// table, and after an error.
func (o *Object) symbols(kind elf.SectionType, maxSymbolBytes, maxStringBytes uint64) (iter.Seq2[int, Symbol], error) {
	none := func(func(int, Symbol) bool) {}
	section := o.file.SectionByType(kind)
	if section == nil || int(section.Link) >= len(o.file.Sections) {
		return none, nil
	}
	table, err := o.section(section, maxSymbolBytes)
	if err != nil {
		return none, err
	}
	text, err := o.section(o.file.Sections[section.Link], maxStringBytes)
	if err != nil {
		return none, err
	}
	names := string(text)
	return func(yield func(int, Symbol) bool) {
		for i := range len(table) / elf.Sym64Size {
			entry := table[i*elf.Sym64Size:]
			if !yield(i, Symbol{
				Name: nameAt(names, uint64(le.Uint32(entry))), Type: elf.ST_TYPE(entry[4]),
				Value: le.Uint64(entry[8:]), Size: le.Uint64(entry[16:]), Defined: elf.SectionIndex(le.Uint16(entry[6:])) != elf.SHN_UNDEF,
			}) {
				return
			}
		}
	}, nil
}

// functionSymbols lists the functions that one symbol table defines, without their versions.
func (o *Object) functionSymbols(kind elf.SectionType) (functions []Function, err error) {
	symbols, err := o.symbols(kind, maxFunctions*elf.Sym64Size, maxTableBytes)
	for _, s := range symbols {
		if name, _, _ := strings.Cut(s.Name, "@"); name != "" && s.Defined && (s.Type == elf.STT_FUNC || s.Type == elf.STT_GNU_IFUNC) {
			functions = append(functions, Function{Name: name, Address: s.Value, Size: s.Size, Indirect: s.Type == elf.STT_GNU_IFUNC})
		}
	}
	return functions, err
}

// SymbolBytes is the size of the file's symbol tables, with their names.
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
	symbols, _ := o.DynamicSymbols(maxNoteBytes)
	for _, s := range symbols {
		if s.Name == name {
			return s.Value
		}
	}
	return 0
}

// Demangled is a C++ or Rust name without its parameters, cut at 2^bits bytes. Any other symbol stays as it is.
func Demangled(symbol string, bits int) (name string) {
	defer func() {
		if recover() != nil { // any process can present a malformed symbol
			name = symbol
		}
	}()
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.MaxLength(bits))
}
