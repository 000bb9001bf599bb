package liveprobe

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/codeflow"
)

const maxSites = 1024

// site is an instruction to probe. offset and semaphore are offsets in the file.
type site struct{ offset, semaphore, cookie uint64 }

// attachesMany reports whether one link (uprobe_multi) can hold many uprobes, which then detach at
// once. The first kernels with that link filtered by thread instead of by process. Their fix also
// made a negative pid invalid, which is how it is detected.
var attachesMany = sync.OnceValue(func() bool {
	if features.HaveBPFLinkUprobeMulti() != nil {
		return false
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return false
	}
	defer program.Close()
	self, err := link.OpenExecutable("/proc/self/exe")
	if err != nil {
		return false
	}
	l, err := self.UprobeMulti(nil, program, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	if err == nil {
		_ = l.Close() // unexpected: no process has that pid
	}
	return errors.Is(err, unix.EINVAL)
})

func asUprobe() programType {
	if attachesMany() {
		return programType{kind: ebpf.Kprobe, attach: ebpf.AttachTraceUprobeMulti}
	}
	return programType{kind: ebpf.Kprobe}
}

func probeable(file *addrspace.File, offset uint64) bool {
	o, err := file.Object()
	if err != nil {
		return false
	}
	var code [16]byte
	n, _ := file.ReadAt(code[:], int64(offset))
	return codeflow.Probeable(o.Machine, code[:n], file.UnderShadowStack())
}

// uprobes attaches a program to some sites. The breakpoints go into this one process's copy of the
// pages.
func (s *session) uprobes(program string, file *addrspace.File, sites []site) error {
	if len(sites) == 0 {
		return nil
	}
	target, err := link.OpenExecutable(file.Handle())
	if err != nil {
		return err
	}
	if attachesMany() {
		options := link.UprobeMultiOptions{PID: uint32(s.pid)}
		for _, at := range sites {
			options.Addresses, options.Cookies = append(options.Addresses, at.offset), append(options.Cookies, at.cookie)
			options.RefCtrOffsets = append(options.RefCtrOffsets, at.semaphore)
		}
		return uprobeError(file, s.keep(target.UprobeMulti(nil, s.Programs[program], &options)))
	}
	if _, err := os.Stat("/sys/bus/event_source/devices/uprobe"); err != nil {
		return errors.New("this kernel has no uprobes (CONFIG_UPROBE_EVENTS); time the syscalls instead, with tracepoint:syscalls:sys_enter_NAME")
	}
	for _, at := range sites {
		handler, cookie, err := s.cookies.For(s.Collection, program, at.cookie)
		if err != nil {
			return err
		}
		options := link.UprobeOptions{Address: at.offset, RefCtrOffset: at.semaphore, Cookie: cookie, PID: s.pid}
		if err := s.keep(target.Uprobe("live", handler, &options)); err != nil {
			return uprobeError(file, err)
		}
	}
	return nil
}

func uprobeError(file *addrspace.File, err error) error {
	const unsupported = unix.Errno(524) // ENOTSUPP, which has no name outside the kernel
	if errors.Is(err, unsupported) {
		return fmt.Errorf("the kernel cannot step over one of its instructions in %q; probe its caller instead", file.Path)
	} else if err != nil {
		return fmt.Errorf("attaching to %q: %w", file.Path, err)
	}
	return nil
}
