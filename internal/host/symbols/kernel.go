package symbols

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/profile"
)

// kernel is the kernel's functions, read when the first is asked for.
type kernel struct {
	read      bool
	functions []kernelFunction
	names     string
}

type kernelFunction struct {
	address  uint64
	from, to uint32
}

const (
	maxKernelNames = 32 << 20
	// An address further from a symbol lies in a module that was loaded since.
	maxKernelFunctionBytes = 64 << 10
)

// load takes proc.KernelFunctions, or a test's list.
func (k *kernel) load(list func(visit func(proc.KernelFunction) bool) error) error {
	var names []byte
	err := list(func(f proc.KernelFunction) bool {
		if f.Address == 0 {
			return true
		}
		if string(f.Module) == "[bpf]" {
			f.Name = f.Module // programs come and go, and others take their place
		}
		from := len(names)
		names = append(append(names, f.Name...), profile.Kernel...)
		k.functions = append(k.functions, kernelFunction{f.Address, uint32(from), uint32(len(names))})
		return len(names) < maxKernelNames
	})
	k.names = string(names)
	slices.SortStableFunc(k.functions, func(a, b kernelFunction) int { return cmp.Compare(a.address, b.address) })
	if len(k.functions) == 0 && err == nil {
		return errors.New("it shows no addresses: grant CAP_SYSLOG, and keep kernel.kptr_restrict under 2")
	}
	return err
}

const unnamedKernel = "[kernel]" + profile.Kernel

func (k *kernel) name(address uint64) string {
	next := sort.Search(len(k.functions), func(i int) bool { return k.functions[i].address > address })
	if next == 0 || address-k.functions[next-1].address > maxKernelFunctionBytes {
		return unnamedKernel
	}
	return k.names[k.functions[next-1].from:k.functions[next-1].to]
}

// kernelNames appends the names of a kernel stack, the innermost first, without the frames of
// the probe that took the stack.
func (l *Library) kernelNames(names []string, stack []uint64) []string {
	if len(stack) > 0 && !l.kernel.read {
		l.kernel.read = true
		if err := l.kernel.load(proc.KernelFunctions); err != nil {
			l.hint(fmt.Errorf("the kernel's functions go unnamed, for want of /proc/kallsyms: %w", err))
		}
	}
	first := len(names)
	for i, address := range stack {
		name := l.kernel.name(address - uint64(min(i, 1))) // a return address may lie in the next function
		if strings.HasPrefix(name, "bpf_trace_run") || strings.HasPrefix(name, "__bpf_trace_") || strings.HasPrefix(name, "__traceiter_") {
			names = names[:first]
		} else if name != unnamedKernel || len(names) == first || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return names
}
