package probe

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/underspan/underspan/internal/host/proc"
)

// maxCodeBytes is the most that is read of one function.
const maxCodeBytes = 1024

var errHiddenAddresses = errors.New("the addresses in /proc/kallsyms are hidden")

// kernelFunction is the range of addresses from a function of the kernel to the next.
type kernelFunction struct{ start, end uint64 }

// findKernelFunctions returns a range for each name. The kernel lists its own functions by address.
func findKernelFunctions(names ...string) ([]kernelFunction, error) {
	found := make([]kernelFunction, len(names))
	isOpen := func(f kernelFunction) bool { return f.end == 0 }
	var hidden bool
	err := proc.KernelFunctions(func(f proc.KernelFunction) bool {
		for i, name := range names {
			switch {
			case found[i].start == 0 && string(f.Name) == name:
				found[i].start, hidden = f.Address, f.Address == 0
			case found[i].start != 0 && found[i].end == 0 && f.Address > found[i].start:
				found[i].end = f.Address
			}
		}
		return !hidden && slices.ContainsFunc(found, isOpen)
	})
	switch missing := slices.IndexFunc(found, isOpen); {
	case err != nil:
		return nil, err
	case hidden:
		return nil, errHiddenAddresses
	case missing >= 0:
		return nil, fmt.Errorf("/proc/kallsyms has no %s", names[missing])
	}
	return found, nil
}

// read returns the function's code. The program that copies it runs once, in this process's own
// syscall, and is attached to nothing.
func (f kernelFunction) read() ([]byte, error) {
	if LockedDown() {
		return nil, errors.New("the kernel is locked down for confidentiality")
	}
	size := uint32(min(f.end-f.start, maxCodeBytes))
	buffer, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: size, MaxEntries: 1})
	if err != nil {
		return nil, err
	}
	defer buffer.Close()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.RawTracepoint, License: "Dual BSD/GPL", Instructions: asm.Instructions{
		asm.LoadMapValue(asm.R1, buffer.FD(), 0),
		asm.Mov.Imm(asm.R2, int32(size)),
		asm.LoadImm(asm.R3, int64(f.start), asm.DWord),
		asm.FnProbeReadKernel.Call(),
		asm.Return(),
	}})
	if err != nil {
		return nil, err
	}
	defer program.Close()
	result, err := program.Run(&ebpf.RunOptions{})
	if err != nil {
		return nil, err
	} else if result != 0 {
		return nil, fmt.Errorf("bpf_probe_read_kernel returned %d", int32(result))
	}
	return buffer.LookupBytes(uint32(0))
}
