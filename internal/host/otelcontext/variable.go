package otelcontext

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/host/elffile"
	"github.com/underspan/underspan/internal/host/proc"
)

const (
	symbol = "otel_thread_ctx_v1"
	// maxTable bounds the symbol, string and relocation tables that are read.
	maxTable = 64 << 20
)

// Variable is where each thread keeps the pointer to its context.
type Variable struct {
	// Slot is the byte offset of the module's block in the thread's vector of
	// TLS blocks (the DTV). With 0, the variable is in the static block.
	Slot uint32
	// Offset is from the module's block, or from the thread pointer.
	Offset int64
}

func findVariable(pid int, mappings []proc.Mapping, memory io.ReaderAt) (*Variable, error) {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // without it, only libraries are found
	m := module{memory: memory, slotSize: 16}
	if slices.ContainsFunc(mappings, func(m proc.Mapping) bool { return strings.Contains(m.Name, "/ld-musl-") }) {
		m.slotSize = 8
	}
	for _, mapping := range mappings {
		if mapping.Offset != 0 || mapping.Inode == 0 || mapping.Name != program && !strings.Contains(mapping.Name, ".so") && !strings.HasSuffix(mapping.Name, ".node") {
			continue
		}
		file, err := proc.OpenMapped(pid, mapping)
		if err != nil {
			continue
		}
		m.base, m.isProgram = mapping.Start, mapping.Name == program
		found, err := m.variable(file)
		err = errors.Join(err, file.Close())
		if found != nil || err != nil {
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
	slotSize  uint64 // of an entry in the C library's DTV
}

// variable returns nil if the module does not define the symbol, or cannot be read as ELF.
func (m module) variable(r io.ReaderAt) (*Variable, error) {
	file, err := elffile.Open(r)
	if err != nil {
		return nil, nil
	}
	blocks := file.Segments(elf.PT_TLS)
	if len(blocks) == 0 {
		return nil, nil
	}
	symbols, _ := file.DynamicSymbols(maxTable) // a module with none exports nothing
	for i, s := range symbols {
		if s.Name != symbol || !s.Defined {
			continue
		}
		if m.isProgram {
			return &Variable{Offset: inProgram(file.Machine, blocks[0]) + int64(s.Value)}, nil
		}
		return m.relocated(file, uint32(i), int64(s.Value))
	}
	return nil, nil
}

// inProgram is where the ABI puts a program's own TLS block: below the thread pointer
// on x86-64, and after a header of two words on AArch64.
func inProgram(machine elf.Machine, block *elf.Prog) int64 {
	align := max(1, block.Align)
	if machine == elf.EM_X86_64 {
		return -int64(block.Memsz + -(block.Vaddr+block.Memsz)%align)
	}
	return int64(16 + (block.Vaddr-16)%align)
}

// relocated reads what the dynamic loader has worked out for a library's symbol.
func (m module) relocated(file *elffile.Object, index uint32, value int64) (*Variable, error) {
	word := func(address uint64) uint64 {
		var b [8]byte
		_, _ = m.memory.ReadAt(b[:], int64(address)) // 0 is no valid answer below
		return le.Uint64(b[:])
	}
	for _, table := range file.RelocationTables() {
		relocations, err := file.Relocations(table, maxTable)
		if err != nil {
			return nil, err
		}
		for r := range relocations {
			if elf.R_SYM64(r.Info) != index {
				continue
			}
			at := m.base + r.Off
			var v Variable
			switch elf.R_TYPE64(r.Info) {
			case uint32(elf.R_X86_64_TPOFF64), uint32(elf.R_AARCH64_TLS_TPREL64):
				v.Offset = int64(word(at))
			case uint32(elf.R_X86_64_DTPMOD64), uint32(elf.R_AARCH64_TLS_DTPMOD64):
				v = Variable{uint32(word(at) * m.slotSize), value}
			case uint32(elf.R_X86_64_TLSDESC), uint32(elf.R_AARCH64_TLSDESC):
				// A descriptor's argument is a small offset, or points at a module's number.
				v.Offset = int64(word(at + 8))
				if v.Offset > 1<<24 {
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
