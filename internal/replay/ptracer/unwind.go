package ptracer

import (
	"io"
	"math"

	"github.com/underspan/underspan/internal/host/elffile"
	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/host/unwind"
)

// siteDepth is how many frames name a call site: enough to get past the wrappers of a clock.
const siteDepth = 5

// code is what is known of an address that a task ran at.
type code struct {
	// layout is zero where a walk ends.
	layout unwind.Layout
	// offset counts from the first page of the address's file, so it is the same wherever
	// the file is loaded.
	offset uint64
}

// mapping is an executable range of a process's memory.
type mapping struct {
	start, end uint64
	// base is where the first page of its file is, or zero if it has none.
	base uint64
}

// callers hashes the innermost of a task's native frames. It stops at code that
// was compiled at run time, whose frames differ with what the compiler has
// finished. Recordings hold these hashes, so a change here must keep their values.
func (t *Task) callers(f *frame) (site uint64) {
	pc, sp, fp := f.pc, f.sp, f.fp
	for range siteDepth {
		c := t.code(pc - 1) // a call may be its function's last instruction
		if !c.layout.Known {
			break
		}
		site = site*31 + c.offset
		if c.layout.FromFP {
			sp = fp
		}
		sp += uint64(c.layout.Size)
		if c.layout.SavedFP != 0 {
			fp = f.word(sp + uint64(c.layout.SavedFP))
		}
		pc = f.word(sp - 8)
	}
	return site
}

func (t *Task) code(pc uint64) code {
	p := t.Process
	c, ok := p.code[pc]
	if ok {
		return c
	}
	m := p.mapping(pc)
	if m.end == 0 && pc+1 != 0 { // a library may have been loaded there since
		p.mappings = readMappings(t.ID)
		m = p.mapping(pc)
	}
	if m.base != 0 {
		loaded := io.NewSectionReader(proc.Memory(t.ID), int64(m.base), math.MaxInt64)
		c = code{layoutAt(loaded, pc-m.base), pc - m.base}
	}
	if p.code == nil {
		p.code = map[uint64]code{}
	}
	p.code[pc] = c
	return c
}

// layoutAt reads a file's call frame information from memory, since the file may have been
// replaced, or lie in another mount namespace. The offset counts from the file's first page.
func layoutAt(loaded io.ReaderAt, offset uint64) unwind.Layout {
	o, err := elffile.OpenLoaded(loaded)
	if err != nil {
		return unwind.Layout{}
	}
	address, ok := o.Address(offset)
	if !ok {
		return unwind.Layout{}
	}
	return unwind.LayoutOf(unwind.NewTable(o).Rule(address))
}

func (p *Process) mapping(pc uint64) mapping {
	for _, m := range p.mappings {
		if m.start <= pc && pc < m.end {
			return m
		}
	}
	return mapping{}
}

// readMappings lists a task's executable mappings. A task that has ended has none.
func readMappings(tid int) (executable []mapping) {
	bases := map[string]uint64{}
	_ = proc.Mappings(tid, func(m proc.Mapping) bool {
		path := m.Path()
		if path != "" && m.Offset == 0 {
			bases[path] = m.Start
		}
		if m.Executable {
			executable = append(executable, mapping{m.Start, m.End, bases[path]})
		}
		return true
	})
	return executable
}
