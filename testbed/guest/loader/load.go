package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/fallback"
	"github.com/underspan/underspan/testbed/guest/inventory"
)

// kept holds what must not be closed: each close would wait for the kernel.
var kept []any

func loadObjects() (all []inventory.Program, err error) {
	files, err := os.ReadDir("/objects")
	types := btf.NewCache()
	loaded := map[int]*ebpf.Program{}
	for _, file := range files {
		o, shared, err := open(file.Name(), types)
		if err != nil {
			all = append(all, inventory.Program{Object: file.Name(), Name: "its maps", Error: err.Error()})
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(o.Programs)) {
			entry := inventory.Program{Object: file.Name(), Name: name, Second: o.Second}
			program, err := load(o, name, ebpf.CollectionOptions{Cache: types, MapReplacements: shared})
			if err == nil {
				entry.Walked, err = walked(program)
			}
			if spec := o.Programs[name]; err != nil {
				entry.Error = describe(err)
			} else if spec.Type == ebpf.Tracing && spec.AttachType != ebpf.AttachTraceIter {
				loaded[len(all)] = program
			}
			all = append(all, entry)
		}
	}
	// Attaching comes last, since it slows the guest down.
	for i, program := range loaded {
		l, err := link.AttachTracing(link.TracingOptions{Program: program})
		kept = append(kept, l)
		if err != nil {
			all[i].Error = "attaching: " + err.Error()
		}
	}
	return all, err
}

// open makes an object's maps. Its settings are left writable, so that the verifier can prune
// no branch for them: a program that loads so loads under any configuration.
func open(name string, types *btf.Cache) (*fallback.Object, map[string]*ebpf.Map, error) {
	o, err := fallback.Fit(name, func() (*ebpf.CollectionSpec, error) { return ebpf.LoadCollectionSpec(filepath.Join("/objects", name)) }, types)
	if err != nil {
		return nil, nil, err
	}
	fallback.TakeCookies(o.CollectionSpec)
	// The flight recorder's key must agree with its map of targets, which here is the hash that it declares.
	if key := o.Variables["target_key"]; key != nil {
		const byAddress uint32 = 1
		if err := key.Set(byAddress); err != nil {
			return nil, nil, err
		}
	}
	for name, m := range o.Maps {
		if name != ".rodata.fixed" {
			m.Flags &^= unix.BPF_F_RDONLY_PROG
		}
		switch m.Type { // a large map takes long to make
		case ebpf.Hash, ebpf.LRUHash:
			m.MaxEntries = 1
		case ebpf.RingBuf:
			m.MaxEntries = uint32(os.Getpagesize())
		default:
		}
	}
	made, err := ebpf.NewCollectionWithOptions(o.Only(), ebpf.CollectionOptions{Cache: types})
	if err != nil {
		return nil, nil, err
	}
	o.Variables, kept = nil, append(kept, made)
	return o, made.Maps, nil
}

func load(o *fallback.Object, name string, options ebpf.CollectionOptions) (*ebpf.Program, error) {
	spec := o.Only(name)
	// Copying the specs of the other maps would be most of the work.
	spec.Maps = map[string]*ebpf.MapSpec{}
	for _, instruction := range spec.Programs[name].Instructions {
		if m := o.Maps[instruction.Reference()]; m != nil {
			spec.Maps[instruction.Reference()] = &ebpf.MapSpec{Name: m.Name, Type: m.Type, KeySize: m.KeySize, ValueSize: m.ValueSize, MaxEntries: m.MaxEntries, Flags: m.Flags}
		}
	}
	options.MapReplacements = maps.Clone(options.MapReplacements)
	maps.DeleteFunc(options.MapReplacements, func(name string, _ *ebpf.Map) bool { return spec.Maps[name] == nil })
	options.Programs.LogLevel = ebpf.LogLevelStats
	one, err := ebpf.NewCollectionWithOptions(spec, options)
	if errors.As(err, new(*ebpf.VerifierError)) {
		options.Programs.LogLevel, options.Programs.LogSizeStart = ebpf.LogLevelBranch, 16<<20
		one, err = ebpf.NewCollectionWithOptions(spec, options)
	}
	if err != nil {
		return nil, err
	}
	kept = append(kept, one)
	return one.Programs[name], nil
}

var processed = regexp.MustCompile(`processed (\d+) insns`)

func walked(program *ebpf.Program) (int, error) {
	found := processed.FindStringSubmatch(program.VerifierLog)
	if found == nil {
		return 0, fmt.Errorf("the verifier gave no count: %q", program.VerifierLog)
	}
	return strconv.Atoi(found[1])
}

func describe(err error) string {
	var rejected *ebpf.VerifierError
	if !errors.As(err, &rejected) {
		return err.Error()
	}
	var tail strings.Builder
	for _, line := range rejected.Log[max(0, len(rejected.Log)-14):] {
		fmt.Fprintf(&tail, "\n%.240s", line)
	}
	return rejected.Cause.Error() + tail.String()
}
