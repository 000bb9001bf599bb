package ptracer

import (
	"fmt"
	"os"
	"strings"
)

// siteDepth reaches past the wrappers of a clock, to whoever wanted it.
const siteDepth = 5

// code is what is known of an address that a task ran at.
type code struct {
	rule frameRule
	// offset is its place in its file, which is the same wherever that is loaded.
	offset uint64
}

type mapping struct {
	start, end uint64
	// base is where the first page of its file is, or zero if it has none.
	base uint64
}

// callers hashes the innermost of a task's native frames. It stops at code that
// was compiled at run time, whose frames differ with what the compiler has
// finished.
func (t *Task) callers(f *frame) (site uint64) {
	pc, sp, fp := f.pc, f.sp, f.fp
	for range siteDepth {
		c := t.code(pc - 1) // a call may be its function's last instruction
		if !c.rule.known {
			break
		}
		if site = site*31 + c.offset; c.rule.base == framePointer {
			sp = fp
		}
		if sp += uint64(c.rule.offset); c.rule.saved != 0 {
			fp = f.word(sp + uint64(c.rule.saved))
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
		p.mappings = t.readMappings()
		m = p.mapping(pc)
	}
	if m.base != 0 {
		c = code{ruleAt(t.Read, m.base, pc), pc - m.base}
	}
	if p.code == nil {
		p.code = map[uint64]code{}
	}
	p.code[pc] = c
	return c
}

func (p *Process) mapping(pc uint64) mapping {
	for _, m := range p.mappings {
		if m.start <= pc && pc < m.end {
			return m
		}
	}
	return mapping{}
}

func (t *Task) readMappings() []mapping {
	text, _ := os.ReadFile(t.dir + "maps")
	return parseMappings(string(text))
}

func parseMappings(text string) (executable []mapping) {
	bases := map[string]uint64{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 5 {
			continue
		} else if len(fields) < 6 || !strings.HasPrefix(fields[5], "/") {
			fields = append(fields[:5], "")
		}
		var m mapping
		_, _ = fmt.Sscanf(fields[0], "%x-%x", &m.start, &m.end)
		if fields[5] != "" && strings.Trim(fields[2], "0") == "" {
			bases[fields[5]] = m.start
		}
		if m.base = bases[fields[5]]; strings.Contains(fields[1], "x") {
			executable = append(executable, m)
		}
	}
	return executable
}
