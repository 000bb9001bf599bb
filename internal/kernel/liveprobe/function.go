package liveprobe

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/elffile"
	"github.com/underspan/underspan/internal/host/gobinary"
)

// The roles of an instruction, as in bpf/live/function.h.
const (
	roleEntry = 1 << iota
	roleReturn
	roleRestart
	roleResume
)

// found holds the functions that a name stands for (named), and all the functions of their file.
type found struct {
	file       *addrspace.File
	named, all []elffile.Function
	// others are the libraries that have the name too.
	others []string
}

// findFunction searches the process's files in order and takes the first that has the name, as the
// dynamic linker does.
func findFunction(process *addrspace.Process, spec Spec) (found, error) {
	files, err := process.Named(spec.Path)
	if err != nil {
		return found{}, err
	}
	near, hint := suggestions{wanted: spec.Name}, ""
	var unread []error
	for i, file := range files {
		f := found{file: file}
		if f.all, err = file.Functions(); err != nil {
			unread = append(unread, err)
			continue
		}
		for _, function := range f.all {
			if isCold(function.Name) { // a cold part is jumped into, never called
				continue
			} else if plain := plainName(function.Name); function.Name == spec.Name || plain == spec.Name {
				f.named = append(f.named, function)
			} else {
				near.consider(plain, plain)
			}
		}
		if f.named != nil {
			f.named = slices.CompactFunc(f.named, func(a, b elffile.Function) bool { return a.Address == b.Address })
			if i > 0 || spec.Path != "" {
				f.others = alsoIn(files[i+1:], f.named[0].Name)
			}
			return f, nil
		}
		if o, _ := file.Object(); i == 0 && o.Stripped() && !slices.ContainsFunc(f.all, func(f elffile.Function) bool { return f.Go }) {
			hint = fmt.Sprintf(" (%q is stripped, and no debug file matches it)", file.Path)
		}
	}
	missing := fmt.Errorf("process %d has no function %q, or it was inlined%s; %s", process.PID, spec.Name, hint, &near)
	return found{}, errors.Join(append([]error{missing}, unread[:min(len(unread), 3)]...)...)
}

func alsoIn(files []*addrspace.File, symbol string) (paths []string) {
	for _, file := range files {
		if all, _ := file.Functions(); slices.ContainsFunc(all, func(f elffile.Function) bool { return f.Name == symbol }) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// exits returns the role of each instruction to probe, by address. open lists the functions that
// may end outside their own code, whose callers must be probed too.
func (f found) exits(o *elffile.Object) (roles map[uint64]uint64, open []elffile.Function) {
	roles = map[uint64]uint64{}
	for _, function := range f.named {
		decoded, err := o.Flow(function)
		targets := slices.Clone(decoded.Leaves)
		for _, call := range decoded.Calls {
			targets = append(targets, call.Target)
		}
		// Skip Go's ABI wrappers and a library's old versions, which pass each call on to a
		// function of the same name.
		if slices.ContainsFunc(f.named, func(other elffile.Function) bool {
			return other.Address != function.Address && other.Name == function.Name && slices.Contains(targets, other.Address)
		}) {
			continue
		}
		roles[function.Address] |= roleEntry
		isOpen := err != nil || len(decoded.Leaves) > 0 || decoded.Computed || decoded.Indexed && !function.Go
		for role, addresses := range map[uint64][]uint64{roleReturn: decoded.Returns, roleRestart: decoded.Restarts} {
			for _, address := range addresses {
				if offset, err := o.Offset(address); err == nil && probeable(f.file, offset) {
					roles[address] |= role
				} else {
					isOpen = true
				}
			}
		}
		if isOpen {
			open = append(open, function)
		}
	}
	return roles, open
}

// refuseIndirect fails for an indirect function (IFUNC), whose own code runs once and only chooses
// an implementation.
func (f found) refuseIndirect(name string) error {
	if !slices.ContainsFunc(f.named, func(f elffile.Function) bool { return f.Indirect }) {
		return nil
	}
	var names []string
	for _, function := range f.all {
		if strings.HasPrefix(function.Name, "__"+name+"_") && !strings.Contains(function.Name, "_chk") && len(names) < 16 {
			names = append(names, function.Name)
		}
	}
	if names == nil {
		return fmt.Errorf("%q only chooses an implementation when %q is loaded; its debug file names those that can be probed", name, f.file.Path)
	}
	return fmt.Errorf("%q only chooses an implementation when %q is loaded; probe one of %q", name, f.file.Path, names)
}

func planFunction(process *addrspace.Process, spec Spec, r Request) (*plan, error) {
	f, err := findFunction(process, spec)
	if err != nil {
		return nil, err
	} else if err := f.refuseIndirect(spec.Name); err != nil {
		return nil, err
	}
	o, _ := f.file.Object() // cannot fail: the file's functions have been read
	if len(f.named) > maxSites {
		return nil, fmt.Errorf("%q stands for %d functions, over the limit of %d: give one symbol", spec.Name, len(f.named), maxSites)
	}
	roles, open := f.exits(o)
	if len(roles) == 0 || len(roles) > maxSites {
		return nil, fmt.Errorf("%q takes %d uprobes, and the limit is 1 to %d", spec.Name, len(roles), maxSites)
	}
	var sites []site
	entries := 0
	for address, role := range roles {
		offset, err := o.Offset(address)
		if err != nil || !probeable(f.file, offset) {
			return nil, fmt.Errorf("%q begins with an instruction that takes no uprobe; probe its caller instead", spec.Name)
		}
		sites, entries = append(sites, site{offset: offset, cookie: role}), entries+int(role&roleEntry)
	}
	inGo, convention := f.named[0].Go, cConvention
	if inGo {
		convention = goConvention
	}
	spec.Path = f.file.Path
	p := &plan{
		attached: spec.String(), measures: Calls, hitCost: instructionCost,
		programs: map[string]programType{programsProgOnInstruction: asUprobe()},
		settings: map[string]any{programsVarInGo: inGo, programsVarWatchesCallers: open != nil},
	}
	if inGo && r.SpansAbove > 0 {
		fields, err := gobinary.Inspect(f.file)
		if err != nil {
			return nil, fmt.Errorf("its calls cannot become spans, since the program's goroutines cannot be told apart: %w", err)
		}
		p.settings[programsVarGoroutineIdAt] = uint32(fields.GGoid)
	}
	if entries > 1 {
		p.notes = append(p.notes, fmt.Sprintf("the name stands for %d functions, which are timed together", entries))
	}
	if f.others != nil {
		p.notes = append(p.notes, fmt.Sprintf("the name is also in %q, which a PATH would choose", f.others))
	}
	var known []uint64
	if open != nil {
		p.callers = &callers{process: process}
		known = f.directCallers(o, open)
	}
	p.attach = func(s *session) error {
		if open != nil {
			p.callers.watch(s, known)
		}
		return s.uprobes(programsProgOnInstruction, f.file, sites)
	}
	_, err = p.capture(r.Arguments, inRegisters(runtime.GOARCH, convention), inGo)
	return p, err
}
