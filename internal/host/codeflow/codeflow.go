// Package codeflow finds, in a function's machine code, the instructions by which it ends.
//
// A breakpoint inside an instruction would corrupt the program. So a function counts as
// read only if its instructions end exactly where it does, every branch within it lands
// on one of them, and none takes part of it for data, as assembly may. On arm64, where compilers
// put constants in functions and take addresses of code, only a literal that looks like an ending counts.
package codeflow

import (
	"debug/elf"
	"fmt"
	"slices"
)

// Call is a direct call. Resume is the address to which it returns.
type Call struct{ Target, Resume uint64 }

// Flow is how control leaves one function.
type Flow struct {
	Returns []uint64
	// Restarts are the addresses of jumps to the function's first instruction.
	Restarts []uint64
	// Leaves are the targets of its direct jumps to other code.
	Leaves []uint64
	// Computed is set if the function has an indirect jump, which may be a tail call.
	// Indexed is set if it has a jump through a table, which in Go is a switch.
	Computed, Indexed bool
	Calls             []Call
}

type kind int

const (
	plain kind = iota
	returns
	jumps
	calls
	computed
	indexed
	refers
	loads
)

type instruction struct {
	length int
	kind   kind
	// distance leads from the instruction's first byte to its target.
	distance int64
	// loaded is at least the size of the literal that the instruction loads.
	loaded uint64
}

// Read decodes the function whose code lies at an address.
func Read(machine elf.Machine, code []byte, address uint64) (Flow, error) {
	decode := decodeX86
	if machine == elf.EM_AARCH64 {
		decode = decodeARM
	}
	var f Flow
	var landings, literals []uint64
	starts := make([]bool, len(code))
	for at := 0; at < len(code); {
		here := address + uint64(at)
		i, ok := decode(code[at:])
		if !ok {
			return Flow{}, fmt.Errorf("the instruction at %#x is unknown", here)
		}
		starts[at] = true
		at += i.length
		switch target := here + uint64(i.distance); {
		case i.kind == returns:
			f.Returns = append(f.Returns, here)
		case i.kind == calls:
			f.Calls = append(f.Calls, Call{target, here + uint64(i.length)})
		case i.kind == computed:
			f.Computed = true
		case i.kind == indexed:
			f.Indexed = true
		case i.kind == refers && target != address && target-address < uint64(len(code)):
			return Flow{}, fmt.Errorf("there may be data among its instructions, at %#x", target)
		case i.kind == loads:
			for word := target; word < target+i.loaded; word += 4 {
				literals = append(literals, word)
			}
		case i.kind != jumps:
		case target == address:
			f.Restarts = append(f.Restarts, here)
		case target-address < uint64(len(code)):
			landings = append(landings, target-address)
		default:
			f.Leaves = append(f.Leaves, target)
		}
	}
	for _, at := range literals {
		if slices.Contains(f.Returns, at) || slices.Contains(f.Restarts, at) {
			return Flow{}, fmt.Errorf("there may be data among its instructions, at %#x", at)
		}
	}
	for _, at := range landings {
		if !starts[at] {
			return Flow{}, fmt.Errorf("a branch lands inside an instruction, at %#x", address+at)
		}
	}
	return f, nil
}

// FollowsCall reports whether some bytes end with a call, as those before a return address do.
func FollowsCall(machine elf.Machine, before []byte) bool {
	if machine == elf.EM_AARCH64 {
		return endsWithARMCall(before)
	}
	return endsWithX86Call(before)
}

// Probeable reports whether a uprobe may sit on the instruction that code begins with.
// The kernel may step over a call without updating a shadow stack.
func Probeable(machine elf.Machine, code []byte, shadowStack bool) bool {
	if machine == elf.EM_AARCH64 {
		return len(code) > 0
	}
	return probeableOnX86(code) && (!shadowStack || !isX86Call(code))
}
