package otelcontext

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

const (
	symbol = "otel_thread_ctx_v1"
	// maxTable bounds the symbol, string and relocation tables that are read.
	maxTable = 64 << 20
)

// Variable is where each thread keeps the pointer to its context.
type Variable struct {
	// Slot is the byte offset of the module's block in the thread's vector of
	// them. With 0, the variable is in the static block.
	Slot uint32
	// Offset is from the module's block, or from the thread pointer.
	Offset int64
}

func findVariable(pid int, mappings []*procfs.ProcMap, memory io.ReaderAt) (*Variable, error) {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // without it, only libraries are found
	m := module{memory: memory, slotSize: 16}
	if slices.ContainsFunc(mappings, func(m *procfs.ProcMap) bool { return strings.Contains(m.Pathname, "/ld-musl-") }) {
		m.slotSize = 8
	}
	for _, mapping := range mappings {
		if mapping.Offset != 0 || mapping.Inode == 0 || mapping.Pathname != program && !strings.Contains(mapping.Pathname, ".so") && !strings.HasSuffix(mapping.Pathname, ".node") {
			continue
		}
		// The link opens the mapped file itself, even a deleted one, and never a
		// FIFO that the process has put in its place.
		path := fmt.Sprintf("/proc/%d/map_files/%x-%x", pid, mapping.StartAddr, mapping.EndAddr)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		m.base, m.isProgram = uint64(mapping.StartAddr), mapping.Pathname == program
		found, err := m.variable(file)
		if err = errors.Join(err, file.Close()); found != nil || err != nil {
			return found, err
		}
	}
	return nil, errors.New("no module that can be read exports " + symbol + " (reading them needs CAP_CHECKPOINT_RESTORE)")
}

// module is a loaded program or library.
type module struct {
	memory    io.ReaderAt
	base      uint64
	isProgram bool
	slotSize  uint64 // of the C library's vector of blocks
}

// variable returns nil if the module does not define the symbol.
func (m module) variable(r io.ReaderAt) (found *Variable, err error) {
	// debug/elf is not hardened against hostile files.
	defer func() {
		if p := recover(); p != nil {
			found, err = nil, fmt.Errorf("malformed module: %v", p)
		}
	}()
	file, err := elf.NewFile(r)
	if err != nil || file.Class != elf.ELFCLASS64 {
		return nil, nil
	}
	block := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_TLS })
	if block < 0 || slices.ContainsFunc(file.Sections, func(s *elf.Section) bool {
		return s.Size > maxTable && s.Type != elf.SHT_PROGBITS && s.Type != elf.SHT_NOBITS && s.Type != elf.SHT_SYMTAB
	}) {
		return nil, nil
	}
	symbols, _ := file.DynamicSymbols() // a module with none exports nothing
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == symbol && s.Section != elf.SHN_UNDEF })
	if i < 0 {
		return nil, nil
	}
	if m.isProgram {
		return &Variable{Offset: inProgram(file.Machine, file.Progs[block]) + int64(symbols[i].Value)}, nil
	}
	return m.relocated(file, uint32(i+1), int64(symbols[i].Value))
}

// inProgram is where the ABI puts a program's own block: below the thread pointer
// on x86-64, and after a header of two words on AArch64.
func inProgram(machine elf.Machine, block *elf.Prog) int64 {
	align := max(1, block.Align)
	if machine == elf.EM_X86_64 {
		return -int64(block.Memsz + -(block.Vaddr+block.Memsz)%align)
	}
	return int64(16 + (block.Vaddr-16)%align)
}

// relocated reads what the dynamic loader has worked out for a library's symbol.
func (m module) relocated(file *elf.File, index uint32, value int64) (*Variable, error) {
	const relaSize = 24
	word := func(address uint64) uint64 {
		var b [8]byte
		_, _ = m.memory.ReadAt(b[:], int64(address)) // 0 is no valid answer below
		return le.Uint64(b[:])
	}
	for _, section := range file.Sections {
		if section.Type != elf.SHT_RELA {
			continue
		}
		table, err := section.Data()
		if err != nil {
			return nil, err
		}
		for entry := range slices.Chunk(table[:len(table)-len(table)%relaSize], relaSize) {
			at, info := m.base+le.Uint64(entry), le.Uint64(entry[8:])
			if elf.R_SYM64(info) != index {
				continue
			}
			var v Variable
			switch elf.R_TYPE64(info) {
			case uint32(elf.R_X86_64_TPOFF64), uint32(elf.R_AARCH64_TLS_TPREL64):
				v.Offset = int64(word(at))
			case uint32(elf.R_X86_64_DTPMOD64), uint32(elf.R_AARCH64_TLS_DTPMOD64):
				v = Variable{uint32(word(at) * m.slotSize), value}
			case uint32(elf.R_X86_64_TLSDESC), uint32(elf.R_AARCH64_TLSDESC):
				// A descriptor's argument is a small offset, or points at a module's number.
				if v.Offset = int64(word(at + 8)); v.Offset > 1<<24 {
					v = Variable{uint32(word(uint64(v.Offset)) * m.slotSize), value}
				}
			default:
				continue
			}
			if v.Slot != 0 || v.Offset != 0 {
				return &v, nil
			}
		}
	}
	return nil, errors.New(symbol + " has no relocation that tells where it is")
}
