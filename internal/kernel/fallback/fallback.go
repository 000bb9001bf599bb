// Package fallback fits a BPF object of bpf/ to a kernel that lacks part of what it uses.
//
// If helpers are missing, the kernel gets a second build of the object, made with -DFALLBACK
// (bpf/tasks.h). If a tracepoint is missing, other hooks stand in for it. A kernel that lacks
// nothing gets the usual object unchanged. The files named *.o are built by `make generate`.
package fallback

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
)

// Object is a BPF object that suits this kernel.
type Object struct {
	*ebpf.CollectionSpec
	// Second is set if the object is the second build, made with -DFALLBACK.
	Second bool

	notes  map[string]string // by a program's usual name
	fentry *bool             // nil until it is tried
}

// Fit returns the BPF object of the named package, fitted to this kernel. usual loads the usual
// build. What Fit cannot replace it leaves as it is, so that loading fails and says why.
func Fit(name string, usual func() (*ebpf.CollectionSpec, error), types *btf.Cache) (*Object, error) {
	spec, err := usual()
	if err != nil {
		return nil, err
	}
	o := &Object{CollectionSpec: spec, notes: map[string]string{}}
	if lacksHelpers(spec) {
		if o.CollectionSpec, err = secondBuild(name); err != nil {
			return nil, fmt.Errorf("the second build of %s: %w", name, err)
		}
		o.Second = true
	}
	return o, o.substitute(types)
}

func secondBuild(name string) (*ebpf.CollectionSpec, error) {
	file, err := builds.ReadFile(name + buildSuffix)
	if err != nil {
		return nil, err
	}
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	// A kernel stack is 16 KiB, and on arm64 at least a page.
	return spec, spec.Variables["stack_bytes"].Set(uint32(max(16<<10, os.Getpagesize())))
}

// replaced are the helpers that the second build does without.
var replaced = []asm.BuiltinFunc{asm.FnGetCurrentTaskBtf, asm.FnTaskStorageGet, asm.FnTaskPtRegs, asm.FnLoop}

func lacksHelpers(spec *ebpf.CollectionSpec) bool {
	return slices.ContainsFunc(replaced, func(helper asm.BuiltinFunc) bool {
		return lacks(ebpf.RawTracepoint, helper) && slices.ContainsFunc(slices.Collect(maps.Values(spec.Programs)), func(p *ebpf.ProgramSpec) bool {
			return slices.ContainsFunc(p.Instructions, calls(helper))
		})
	})
}

// lacks reports whether the kernel is known to lack a helper. It is false if the kernel refuses the
// trial itself.
func lacks(kind ebpf.ProgramType, helper asm.BuiltinFunc) bool {
	return errors.Is(features.HaveProgramHelper(kind, helper), ebpf.ErrNotSupported)
}

func calls(helper asm.BuiltinFunc) func(asm.Instruction) bool {
	return func(i asm.Instruction) bool { return i.IsBuiltinCall() && i.Constant == int64(helper) }
}

// Named returns the names of the programs that implement the given usual programs on this kernel,
// in the same order.
func (o *Object) Named(usual ...string) (names []string) {
	all := slices.Sorted(maps.Keys(o.Programs))
	for _, wanted := range usual {
		for _, name := range all {
			if base, _, _ := strings.Cut(name, "@"); base == wanted {
				names = append(names, name)
			}
		}
	}
	return names
}

// Note describes the stand-ins for the given usual programs, or returns "" if there are none.
func (o *Object) Note(usual ...string) string {
	var notes []string
	for _, name := range slices.Backward(usual) {
		if o.notes[name] != "" {
			notes = append(notes, o.notes[name])
		}
	}
	return strings.Join(notes, "; ")
}

// Reapers lists the programs that free the state which the second build keeps in hash maps, in
// place of the kernel's local storage.
func (o *Object) Reapers() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.Programs)), func(name string) bool { return !strings.HasPrefix(name, "reap_") })
}

// Reap attaches the Reapers. Call it before any other program runs, and keep the links as long as
// the maps.
func (o *Object) Reap(loaded *ebpf.Collection) (links []link.Link, err error) {
	for _, name := range o.Reapers() {
		l, err := link.AttachTracing(link.TracingOptions{Program: loaded.Programs[name]})
		if err != nil {
			return links, fmt.Errorf("attaching to %s: %w", o.Programs[name].AttachTo, err)
		}
		links = append(links, l)
	}
	return links, nil
}

// Only returns a spec with some of the programs. It shares all else with the object.
func (o *Object) Only(names ...string) *ebpf.CollectionSpec {
	spec := *o.CollectionSpec
	spec.Programs = map[string]*ebpf.ProgramSpec{}
	for _, name := range names {
		spec.Programs[name] = o.Programs[name]
	}
	return &spec
}
