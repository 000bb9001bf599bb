package symbols

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/unwind"
)

// Truncated is the outermost frame of a stack whose outer frames could not be reached.
const Truncated = "[truncated]"

const (
	// regionBytes is the memory that a region is reckoned to take.
	regionBytes = 160
	// A library can be unloaded, and another loaded in its place.
	remapEvery = 30 * time.Second
	// An address that is in no region is most often no return address at all, so after a
	// reading of the regions that found nothing new, the next waits this long.
	remapAfterNoChange = time.Second
)

type region struct {
	addrspace.Region
	module  *module
	runtime *runtime
	// unreadable is set once its file has failed to open.
	unreadable bool
}

// source names the code at an address: the function, after those inlined there.
type source interface{ names(address uint64) []string }

type fixed string

func (f fixed) names(uint64) []string { return []string{string(f)} }

type frame struct {
	source
	address uint64
	// interpreter is set for the code of CPython itself.
	interpreter bool
}

// Stack is a stack that has been walked, and not yet named.
type Stack struct {
	// Compiled is set if the stack has code that its process compiled at run time.
	Compiled bool

	process *Process
	kernel  []uint64
	user    []frame
	names   []string
	named   time.Time
}

// Bytes is about the memory that the stack holds, with its names.
func (s *Stack) Bytes() int { return 128 + 24*len(s.kernel) + 48*len(s.user) }

// locate returns the file that holds an address of a region, and the address that it was linked at.
func (p *Process) locate(r *region, address uint64) (m *module, linked uint64) {
	if r.IsFile() && !r.unreadable && (r.module == nil || r.module.file == nil) {
		file, err := p.space.OpenRegion(r.Region)
		r.unreadable = err != nil
		if err == nil {
			r.module = p.library.moduleOf(p.space, r.Region, file)
		} else if errors.Is(err, os.ErrPermission) {
			p.library.warn(fmt.Errorf("%q of pid %d cannot be read, so stacks end in it: %w", r.Name, p.PID, err))
		}
	}
	if r.module != nil && r.module.open() {
		if linked, ok := r.module.object.Address(address - r.Start + r.Offset); ok {
			return r.module, linked
		}
	}
	return nil, 0
}

// Rule implements unwind.Code.
func (p *Process) Rule(address uint64, leaf bool) (unwind.Rule, bool) {
	r, age := p.regionAt(address), p.library.now.Sub(p.mapped)
	if p.space != nil && (age > remapEvery || r == nil && age > 0 && (leaf || !p.regionsUnchanged || age > remapAfterNoChange)) {
		_ = p.readRegions() // if that fails, the old regions stay
		r = p.regionAt(address)
	}
	if r == nil {
		return unwind.Rule{}, false
	}
	if m, linked := p.locate(r, address); m != nil {
		return m.rule(linked, leaf), true
	} else if rule, known := p.javaRule(address, leaf); known {
		return rule, true
	} else if r.Name == "" && p.About.Runtime == Python {
		// The map of a forked child lacks the functions that it was forked in.
		if name := p.jit.names(address)[0]; strings.HasPrefix(name, pythonFunction) || name == unnamedCompiled && p.jit.found {
			return unwind.Trampoline, true
		}
	}
	return unwind.Framed, true
}

const pythonFunction = "py::"

// Stack takes the kernel's addresses and those that unwind.Walk has just found, each innermost first.
func (p *Process) Stack(kernel, user []uint64, whole bool) *Stack {
	s := &Stack{process: p, kernel: slices.Clone(kernel), user: make([]frame, 0, len(user)+1)}
	for _, address := range user {
		r := p.regionAt(address)
		if r == nil || r.Name == "" {
			if name := p.javaName(address); name != "" {
				s.user, s.Compiled = append(s.user, frame{source: fixed(name)}), true
				continue
			} else if r == nil {
				break
			}
		}
		switch m, linked := p.locate(r, address); {
		case m != nil:
			s.user = append(s.user, frame{m, linked, r.runtime != nil && r.runtime.name == Python})
		case r.Name != "" && (r.module == nil || !r.module.notELF):
			s.user = append(s.user, frame{source: fixed(unnamed(strings.Trim(r.Name, "[]")))})
		default:
			s.user, s.Compiled, p.compiles = append(s.user, frame{source: &p.jit, address: address}), true, true
		}
	}
	if p.placeholder != "" {
		s.user = append(s.user, frame{source: fixed(p.placeholder)})
	} else if !whole {
		s.user = append(s.user, frame{source: fixed(Truncated)})
	}
	return s
}

// Names lists the stack's functions, the outermost first. The list is shared, and never changed.
func (s *Stack) Names() []string {
	p := s.process
	if s.names != nil && (s.named.Equal(p.library.now) || !slices.Contains(s.names, unnamedCompiled)) {
		return s.names
	}
	names := p.library.kernelNames(make([]string, 0, len(s.kernel)+len(s.user)), s.kernel)
	// Between the functions of a Python program, the interpreter's own frames are left out.
	inPython := false
	for _, f := range s.user {
		if inPython && f.interpreter {
			continue
		}
		found := f.names(f.address)
		if strings.HasPrefix(found[0], pythonFunction) {
			if last := len(names) - 1; last >= 0 && strings.HasPrefix(names[last], "_PyEval_EvalFrame") {
				names = names[:last]
			}
			inPython = true
		}
		names = append(names, found...)
	}
	slices.Reverse(names)
	s.names, s.named = slices.Clip(names), p.library.now
	if r := p.runtime; r != nil && r.advice != "" && !p.library.hinted[r.name] && p.lacksMap(s) {
		p.library.hinted[r.name] = true
		p.library.hint(fmt.Errorf("pid %d (%s) has written no perf map, so only its runtime's functions have names: %s", p.PID, r.name, r.advice))
	}
	return s.names
}

// lacksMap reports whether a perf map would have named more of a stack.
// CPython generates the trampolines that name its functions only while its perf map is on.
func (p *Process) lacksMap(s *Stack) bool {
	return !p.jit.found && (p.runtime.name == Python && !p.compiles || !p.readsJava && slices.Contains(s.names, unnamedCompiled))
}
