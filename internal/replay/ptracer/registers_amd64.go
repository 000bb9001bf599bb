package ptracer

import "golang.org/x/sys/unix"

const (
	supported = true
	auditArch = unix.AUDIT_ARCH_X86_64
)

// syscallInstruction is what a task must run to make a call for the tracer.
var syscallInstruction = []byte{0x0f, 0x05}

// Registers are a stopped thread's, as ptrace lays them out.
type Registers struct{ unix.PtraceRegs }

func (r *Registers) number() *uint64 { return &r.Orig_rax }
func (r *Registers) result() *uint64 { return &r.Rax }
func (r *Registers) pc() *uint64     { return &r.Rip }
func (r *Registers) stack() uint64   { return r.Rsp }
func (r *Registers) frame() uint64   { return r.Rbp }

func (r *Registers) args() [6]*uint64 {
	return [6]*uint64{&r.Rdi, &r.Rsi, &r.Rdx, &r.R10, &r.R8, &r.R9}
}
