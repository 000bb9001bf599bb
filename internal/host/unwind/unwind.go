// Package unwind walks a copy of a thread's stack, with frame pointers or without.
package unwind

import (
	"encoding/binary"
	"runtime"

	deltas "go.opentelemetry.io/ebpf-profiler/nativeunwind/stackdeltatypes"
	"go.opentelemetry.io/ebpf-profiler/support"
)

// MaxDepth bounds the frames of a walk.
const MaxDepth = 256

const arm = runtime.GOARCH == "arm64"

// Rule says how to get from a frame to its caller's.
type Rule = deltas.UnwindInfo

var (
	// Framed follows the frame pointer.
	Framed = deltas.UnwindInfoFramePointer
	// Frameless is for a function that has put nothing on the stack.
	Frameless = Rule{BaseReg: support.UnwindRegSp, Param: 8}
	// Trampoline is for the stub through which CPython calls each function, so that it has
	// an address to name. On x86 it takes one word, which newer releases fill with the frame pointer.
	Trampoline = Rule{Flags: support.UnwindFlagCommand, Param: -1}
	// Interpreted is for HotSpot's interpreter, whose frames hold their method and their caller's stack pointer.
	Interpreted = Rule{Flags: support.UnwindFlagCommand, Param: -2}
)

// Method marks, among the addresses of a walk, that of an interpreted method.
const Method = 1 << 63

// Sized is for a frame of some bytes that begins with the return address and the frame pointer.
func Sized(bytes int32) Rule {
	if arm {
		return Rule{Flags: support.UnwindFlagFrame, BaseReg: support.UnwindRegSp, Param: bytes, AuxBaseReg: support.UnwindRegCfa, AuxParam: -8}
	}
	return Rule{BaseReg: support.UnwindRegSp, Param: bytes, AuxBaseReg: support.UnwindRegCfa, AuxParam: -16}
}

func init() {
	if arm {
		Frameless, Trampoline = deltas.UnwindInfoLR, Framed
	}
}

// Snapshot is a thread at one moment.
type Snapshot struct {
	PC, SP, FP, LR uint64
	// Stack is the memory from SP up.
	Stack []byte
	// Chain, if the kernel has followed FP, is PC and the return addresses that it found.
	Chain []uint64
	// Cut is set if the stack has more frames than Chain.
	Cut bool
}

// Code gives the rules for one process's code.
type Code interface {
	// Rule reports false for an address that is not code. leaf is set for the innermost frame.
	Rule(address uint64, leaf bool) (Rule, bool)
}

// Walk appends an address inside each frame's current instruction, the innermost first. It
// reports whether it got to the outermost frame.
func Walk(addresses []uint64, s *Snapshot, code Code) (_ []uint64, whole bool) {
	f := frame{s, s.PC, s.SP, s.FP}
	for depth := range MaxDepth {
		at := f.pc
		if depth > 0 {
			at = call(at)
		}
		rule, ok := code.Rule(at, depth == 0)
		if !ok {
			break
		}
		if method, saved := f.word(f.fp - 24); saved && rule == Interpreted {
			at = method | Method
		}
		addresses = append(addresses, at)
		if rule == deltas.UnwindInfoStop || rule == Framed && f.fp == 0 && depth > 0 {
			return addresses, true
		}
		chained := len(s.Chain) > 0 && f.fp == s.FP
		if chained && rule == Framed || !f.step(rule, depth == 0) {
			if !chained {
				break
			}
			return follow(addresses, s, code)
		}
	}
	return addresses, false
}

// call goes from a return address, which may lie in the next function, into its call. Arm
// signs such addresses in their top bits.
func call(address uint64) uint64 { return address&(1<<48-1) - 1 }

func follow(addresses []uint64, s *Snapshot, code Code) (_ []uint64, whole bool) {
	for _, address := range s.Chain[1:] {
		if _, ok := code.Rule(call(address), false); !ok {
			return addresses, address == 0
		}
		addresses = append(addresses, call(address))
	}
	return addresses, !s.Cut && len(s.Chain) > 1
}

type frame struct {
	*Snapshot
	pc, sp, fp uint64
}

func (f *frame) word(address uint64) (uint64, bool) {
	if at := address - f.SP; at < uint64(len(f.Stack)) && at+8 <= uint64(len(f.Stack)) {
		return binary.LittleEndian.Uint64(f.Stack[at:]), true
	}
	return 0, false
}

// step moves to the caller, or changes nothing and reports false.
func (f *frame) step(rule Rule, leaf bool) bool {
	// top is the caller's stack pointer. pcAt and fpAt are where its registers were saved, or 0.
	var top, pcAt, fpAt uint64
	switch {
	case rule == Framed:
		top, pcAt, fpAt = f.fp+16, f.fp+8, f.fp
	case rule == Interpreted:
		// A compiled caller's frame was stretched to take the arguments.
		top, _ = f.word(f.fp - 8)
		pcAt, fpAt = f.fp+8, f.fp
	case rule == Trampoline:
		top, pcAt = f.sp+16, f.sp+8
		if f.fp == f.sp {
			fpAt = f.sp
		}
	case rule.Flags&support.UnwindFlagCommand != 0:
		if rule.Param != support.UnwindCommandPLT {
			return false
		}
		top = f.sp + 8
		if f.pc&15 >= 11 { // a stub pushes its number at its end
			top += 8
		}
		pcAt = top - 8
	default:
		top = f.top(rule)
		if arm {
			pcAt, fpAt = savedOnArm(rule, top)
			break
		}
		pcAt = top - 8
		switch rule.AuxBaseReg {
		case support.UnwindRegCfa:
			fpAt = top + uint64(rule.AuxParam)
		case support.UnwindRegFp:
			fpAt = f.fp + uint64(rule.AuxParam)
		}
	}
	pc, ok := f.word(pcAt)
	if arm && pcAt == 0 {
		pc, ok = f.LR, leaf
	}
	if !ok || top < f.sp || top == f.sp && !leaf {
		return false
	}
	// An epilogue's rule may still name the slot that it has popped.
	if fp, saved := f.word(fpAt); saved && fpAt >= f.sp {
		f.fp = fp
	}
	f.pc, f.sp = pc, top
	return true
}

// top returns the caller's stack pointer, or 0 if the rule needs a register that a snapshot lacks.
func (f *frame) top(rule Rule) uint64 {
	base := f.sp
	if rule.BaseReg == support.UnwindRegFp {
		base = f.fp
	} else if rule.BaseReg != support.UnwindRegSp {
		return 0
	}
	if rule.Flags&support.UnwindFlagDerefCfa == 0 {
		return base + uint64(rule.Param)
	}
	before, after := deltas.UnpackDerefParam(rule.Param)
	if saved, ok := f.word(base + uint64(before)); ok {
		return saved + uint64(after)
	}
	return 0
}

func savedOnArm(rule Rule, top uint64) (pcAt, fpAt uint64) {
	if rule.AuxBaseReg != support.UnwindRegCfa {
		return 0, 0
	}
	pcAt = top + uint64(rule.AuxParam)
	if rule.Flags&support.UnwindFlagFrame != 0 {
		fpAt = pcAt - 8
	}
	return pcAt, fpAt
}
