package unwind

import "go.opentelemetry.io/ebpf-profiler/support"

// Layout is an x86 frame in the plain form that compilers give it: the caller's stack begins
// at a fixed distance above the stack pointer or the frame pointer, right above the return address.
type Layout struct {
	// Known is false for a frame of any other form, and for the outermost frame.
	Known bool
	// FromFP is set if Size counts from the frame pointer, and not from the stack pointer.
	FromFP bool
	Size   int32
	// SavedFP is where the caller's frame pointer is kept, counted from the caller's stack.
	// It is 0 if that pointer is still in its register.
	SavedFP int32
}

// LayoutOf puts a rule from a Table of x86 code in plain form. A frame pointer that is only
// assumed, as in Framed, does not count.
func LayoutOf(rule Rule) Layout {
	fromFP := rule.BaseReg == support.UnwindRegFp
	if rule.Flags != 0 || !fromFP && rule.BaseReg != support.UnwindRegSp || rule.AuxBaseReg == support.UnwindRegFp {
		return Layout{}
	}
	return Layout{Known: true, FromFP: fromFP, Size: rule.Param, SavedFP: rule.AuxParam}
}
