package gostats

import (
	"debug/elf"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

var le = binary.LittleEndian

type addresses map[uint64]bool

// only returns the one address that fits, or 0.
func (all addresses) only(fits func(uint64) bool) (found uint64) {
	for a := range all {
		if !fits(a) {
			continue
		} else if found != 0 {
			return 0
		}
		found = a
	}
	return found
}

// referred returns the addresses of the variables that some code uses.
func referred(machine elf.Machine, code []byte, at uint64) addresses {
	if machine == elf.EM_AARCH64 {
		return referredOnArm(code, at)
	}
	found := addresses{}
	// The decoder can panic on an instruction that is cut short.
	for padded := append(code[:len(code):len(code)], make([]byte, 16)...); len(padded) > 16; {
		instruction, _ := x86asm.Decode(padded, 64)
		size := max(1, instruction.Len)
		padded, at = padded[size:], at+uint64(size)
		for _, argument := range instruction.Args {
			if memory, ok := argument.(x86asm.Mem); ok && memory.Base == x86asm.RIP {
				found[at+uint64(int32(memory.Disp))] = true
			}
		}
	}
	return found
}

// Go follows each ADRP at once with the instruction that has the rest of the address.
func referredOnArm(code []byte, at uint64) addresses {
	found := addresses{}
	for ; len(code) >= 8; code, at = code[4:], at+4 {
		first, second := le.Uint32(code), le.Uint32(code[4:])
		if first&0x9f000000 != 0x90000000 || first&31 != second>>5&31 {
			continue
		}
		pages := int64(int32((first>>5&0x7ffff<<2|first>>29&3)<<11) >> 11)
		page, offset := at&^0xfff+uint64(pages<<12), uint64(second>>10&0xfff)
		switch {
		case second&0xffc00000 == 0x91000000: // ADD
			found[page+offset] = true
		case second&0x3b000000 == 0x39000000: // a load or a store, whose offset counts in its size
			found[page+offset<<(second>>30)] = true
		}
	}
	return found
}
