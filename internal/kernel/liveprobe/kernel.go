package liveprobe

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"

	"github.com/underspan/underspan/internal/host/proc"
)

// kernelFunctions lists the functions of the kernel and its modules.
func kernelFunctions() (names []string, err error) {
	err = proc.KernelFunctions(func(f proc.KernelFunction) bool {
		if name := string(f.Name); !isCold(name) {
			names = append(names, name)
		}
		return true
	})
	return names, err
}

func findKernelFunction(name string) error {
	names, err := kernelFunctions()
	if err != nil {
		return fmt.Errorf("listing the kernel's functions: %w", err)
	}
	near := suggestions{wanted: name}
	for _, known := range names {
		if known == name {
			return nil
		}
		near.consider(known, known)
	}
	return fmt.Errorf("the kernel has no function %q, or it was inlined; %s", name, &near)
}

func planFentry(name string, r Request) (*plan, error) {
	p := &plan{
		attached: Spec{Kind: Fentry, Name: name}.String(), measures: Calls, hitCost: kernelCost,
		programs: map[string]programType{
			programsProgOnOpen: {ebpf.Tracing, ebpf.AttachTraceFEntry, name}, programsProgOnClose: {ebpf.Tracing, ebpf.AttachTraceFExit, name},
		},
		attach: func(s *session) error {
			return errors.Join(
				s.keep(link.AttachTracing(link.TracingOptions{Program: s.Programs[programsProgOnOpen]})),
				s.keep(link.AttachTracing(link.TracingOptions{Program: s.Programs[programsProgOnClose]})))
		},
	}
	_, err := p.capture(r.Arguments, inArray(parameters(name)), false)
	return p, err
}

func planKprobe(name string, r Request) (*plan, error) {
	p := &plan{
		attached: Spec{Kind: Kprobe, Name: name}.String(), measures: Calls, hitCost: kernelCost,
		programs: map[string]programType{programsProgOnOpen: {kind: ebpf.Kprobe}, programsProgOnClose: {kind: ebpf.Kprobe}},
		attach: func(s *session) error {
			if _, err := os.Stat("/sys/bus/event_source/devices/kprobe"); err != nil {
				return errors.New("the kernel was built without CONFIG_KPROBE_EVENTS")
			}
			if err := s.keep(link.Kprobe(name, s.Programs[programsProgOnOpen], nil)); err != nil {
				return err
			}
			return s.keep(link.Kretprobe(name, s.Programs[programsProgOnClose], nil))
		},
	}
	_, err := p.capture(r.Arguments, inRegisters(runtime.GOARCH, cConvention)[:min(maxArguments, parameters(name))], false)
	return p, err
}

// parameters counts a kernel function's parameters. If the kernel's BTF lacks the function, it
// returns maxArguments.
func parameters(name string) int {
	var function *btf.Func
	if types, err := btf.LoadKernelSpec(); err == nil && types.TypeByName(name, &function) == nil {
		if prototype, ok := function.Type.(*btf.FuncProto); ok {
			return len(prototype.Params)
		}
	}
	return maxArguments
}

// openKernelFunction tries the kind that was asked for, fentry or kprobe, and then the other, which
// times the same calls.
func openKernelFunction(pid int, spec Spec, r Request) (*plan, *session, error) {
	if err := findKernelFunction(spec.Name); err != nil {
		return nil, nil, err
	}
	kinds := []Kind{Fentry, Kprobe}
	if spec.Kind == Kprobe {
		kinds = []Kind{Kprobe, Fentry}
	}
	var failures []string
	for _, kind := range kinds {
		p, err := map[Kind]func(string, Request) (*plan, error){Fentry: planFentry, Kprobe: planKprobe}[kind](spec.Name, r)
		if err != nil {
			return nil, nil, err
		}
		s, err := p.open(pid, r)
		if err == nil {
			if failures != nil {
				p.notes = append(p.notes, fmt.Sprintf("%s, so %s stands in", failures[0], kind))
			}
			return p, s, nil
		} else if refused := explainRefusal(err); refused != nil {
			return nil, nil, refused
		} else if errors.Is(err, os.ErrPermission) {
			err = errors.New("the kernel forbids it")
		}
		failures = append(failures, fmt.Sprintf("%s is not available (%v)", kind, err))
	}
	return nil, nil, fmt.Errorf("%s; use a tracepoint instead, such as %s, or a uprobe on the caller", strings.Join(failures, ", and "), tracepointFor(spec.Name))
}

// tracepointFor suggests a tracepoint for a function. It drops words from the front of the name
// until a tracepoint or a syscall has the rest: vfs_read leads to the read syscall.
func tracepointFor(function string) Spec {
	all, _ := tracepoints()
	for rest, more := function, true; more; _, rest, more = strings.Cut(rest, "_") {
		for _, name := range []string{syscallPrefix + rest, rest} {
			if point, ok := all[name]; ok {
				return Spec{Kind: Tracepoint, Group: point.group, Name: name}
			}
		}
	}
	return Spec{Kind: Tracepoint, Group: syscallGroup, Name: syscallPrefix + "NAME"}
}
