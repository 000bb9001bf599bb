package elffile

import (
	"debug/elf"
	"iter"
)

// RelocationSize is the size of an entry in a relocation table: address, type and addend.
const RelocationSize = 24

// RelocationTables lists the sections that hold relocations. The first is the one that
// the dynamic linker applies to the file's data.
func (o *Object) RelocationTables() (tables []*elf.Section) {
	for _, s := range o.file.Sections {
		if s.Type == elf.SHT_RELA {
			tables = append(tables, s)
		}
	}
	return tables
}

// Relocations reads a table, and fails if it is over maxBytes. A nil table is empty.
func (o *Object) Relocations(table *elf.Section, maxBytes uint64) (iter.Seq[elf.Rela64], error) {
	entries, err := o.section(table, maxBytes)
	return func(yield func(elf.Rela64) bool) {
		for b := entries; len(b) >= RelocationSize; b = b[RelocationSize:] {
			if !yield(elf.Rela64{Off: le.Uint64(b), Info: le.Uint64(b[8:]), Addend: int64(le.Uint64(b[16:]))}) {
				return
			}
		}
	}, err
}

// relocated reads a section, and fills in the pointers that a position-independent file
// keeps only in its relocations.
func (o *Object) relocated(s *elf.Section) ([]byte, error) {
	data, err := o.section(s, maxTableBytes)
	if err != nil || len(data) < 8 {
		return nil, err
	}
	relocations, err := o.Relocations(o.file.SectionByType(elf.SHT_RELA), maxTableBytes)
	for r := range relocations {
		relative := r.Info == uint64(elf.R_X86_64_RELATIVE) || r.Info == uint64(elf.R_AARCH64_RELATIVE)
		if at := r.Off - s.Addr; relative && at <= uint64(len(data)-8) {
			le.PutUint64(data[at:], uint64(r.Addend))
		}
	}
	return data, err
}
