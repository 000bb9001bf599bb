package liveprobe

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"

	"github.com/underspan/underspan/internal/kernel/fallback"
	"github.com/underspan/underspan/internal/model/syscalls"
)

const syscallGroup, syscallPrefix, anyGroup = "syscalls", "sys_enter_", "*"

// tracepoint is attached as a raw tracepoint, by its name alone, which needs no tracefs. A
// syscall's tracepoints are sys_enter and sys_exit, filtered by its number.
type tracepoint struct {
	// group is anyGroup unless tracefs is mounted, since only tracefs knows the groups.
	group     string
	arguments int
	syscall   int64
}

func tracepoints() (map[string]tracepoint, error) {
	types, err := btf.LoadKernelSpec()
	if err != nil {
		return nil, err
	}
	groups := map[string]string{}
	events, _ := filepath.Glob("/sys/kernel/tracing/events/*/*")
	for _, event := range events {
		groups[filepath.Base(event)] = filepath.Base(filepath.Dir(event))
	}
	all := map[string]tracepoint{}
	for t, err := range types.All() {
		if err != nil {
			return nil, err
		}
		if name, ok := strings.CutPrefix(t.TypeName(), "btf_trace_"); ok {
			point := tracepoint{group: anyGroup, arguments: fallback.TracepointArguments(t)}
			if group, ok := groups[name]; ok {
				point.group = group
			}
			all[name] = point
		}
	}
	for number, info := range syscalls.For(runtime.GOARCH) {
		if info.Name != "" {
			all[syscallPrefix+info.Name] = tracepoint{group: syscallGroup, syscall: int64(number)}
		}
	}
	return all, nil
}

func nearTracepoints(all map[string]tracepoint, wanted string) *suggestions {
	near := &suggestions{wanted: wanted}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		shown := Spec{Kind: Tracepoint, Group: all[name].group, Name: name}.String()
		near.consider(strings.TrimPrefix(name, syscallPrefix), shown)
		near.consider(name, shown)
	}
	return near
}

func findTracepoint(all map[string]tracepoint, spec Spec) (tracepoint, error) {
	point, ok := all[spec.Name]
	if !ok || point.group != spec.Group && point.group != anyGroup && spec.Group != anyGroup {
		return point, fmt.Errorf("the kernel has no tracepoint %q; %s", spec.Group+":"+spec.Name, nearTracepoints(all, spec.Name))
	}
	return point, nil
}

func planTracepoint(spec Spec, r Request) (*plan, error) {
	all, err := tracepoints()
	if err != nil {
		return nil, err
	}
	// Either of a syscall's two tracepoints stands for the pair.
	if call, ok := strings.CutPrefix(spec.Name, "sys_exit_"); ok {
		spec.Name = syscallPrefix + call
	}
	point, err := findTracepoint(all, spec)
	if err != nil {
		return nil, err
	}
	until, _ := ParseSpec(r.Until) // Validate has checked it, or it is empty
	p := &plan{attached: spec.String(), measures: Pairs, hitCost: kernelCost}
	events, operands := map[string]string{programsProgOnOpen: spec.Name}, inArray(point.arguments)
	switch {
	case point.group == syscallGroup:
		if r.Until != "" && until.Name != strings.Replace(spec.Name, "enter", "exit", 1) {
			return nil, errors.New("a syscall is timed until its own exit, so it takes no 'until'")
		}
		events, operands = map[string]string{programsProgOnSyscall: "sys_enter", programsProgOnSyscallDone: "sys_exit"}, inRegisters(runtime.GOARCH, syscallConvention)
		p.measures, p.settings = Calls, map[string]any{programsVarSyscallNumber: point.syscall}
	case r.Until != "":
		if closer, err := findTracepoint(all, until); err != nil {
			return nil, err
		} else if closer.group == syscallGroup {
			return nil, errors.New("one syscall's tracepoint cannot close another event")
		}
		events[programsProgOnClose] = until.Name
	default:
		// A "_done" tracepoint, such as a block request's, fires on another thread, so it cannot
		// close a pair.
		name, paired := closerOf(spec.Name, func(name string) bool { _, ok := all[name]; return ok && !strings.HasSuffix(name, "_done") })
		if paired {
			events[programsProgOnClose] = name
		} else {
			p.measures = Gaps
		}
	}
	if p.measures == Pairs {
		p.attached += " until " + events[programsProgOnClose]
	}
	if point.group == anyGroup && spec.Group != anyGroup {
		p.notes = append(p.notes, "without tracefs the group is not checked; a tracepoint's name is unique without it")
	}
	p.programs = map[string]programType{}
	for program := range events {
		p.programs[program] = programType{kind: ebpf.RawTracepoint}
	}
	p.attach = func(s *session) (err error) {
		for program, event := range events {
			err = errors.Join(err, s.keep(link.AttachRawTracepoint(link.RawTracepointOptions{Name: event, Program: s.Programs[program]})))
		}
		return err
	}
	_, err = p.capture(r.Arguments, operands, false)
	return p, err
}
