package codeflow

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

const (
	vex3, vex2, evex = 0xc4, 0xc5, 0x62
	// notrack marks the jump of a switch, where indirect branches are checked.
	notrack = 0x3e
)

var endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}

func isVector(b byte) bool { return b == vex3 || b == vex2 || b == evex }

func decodeX86(code []byte) (instruction, bool) {
	if bytes.HasPrefix(code, endbr64) {
		return instruction{length: len(endbr64)}, true
	}
	if isVector(code[0]) {
		length, relative := measureVector(code)
		i := instruction{length: length}
		if length == 0 || length > len(code) {
			return i, false
		} else if relative > 0 {
			i.kind, i.distance = refers, int64(length)+int64(int32(binary.LittleEndian.Uint32(code[relative:])))
		}
		return i, true
	}
	in, ok := decodeLegacy(code)
	if !ok {
		return instruction{}, false
	}
	i := instruction{length: in.Len}
	relative, direct := in.Args[0].(x86asm.Rel)
	memory, _ := in.Args[0].(x86asm.Mem)
	switch {
	case in.Op == x86asm.RET:
		i.kind = returns
	case direct && in.Op == x86asm.CALL:
		i.kind, i.distance = calls, int64(in.Len)+int64(relative)
	case direct:
		i.kind, i.distance = jumps, int64(in.Len)+int64(relative)
	case in.Op != x86asm.JMP:
		for _, argument := range in.Args {
			if m, ok := argument.(x86asm.Mem); ok && m.Base == x86asm.RIP {
				i.kind, i.distance = refers, int64(in.Len)+int64(int32(m.Disp))
			}
		}
	case code[0] == notrack:
	case memory.Index != 0:
		i.kind = indexed
	default:
		i.kind = computed
	}
	return i, true
}

func decodeLegacy(code []byte) (in x86asm.Inst, ok bool) {
	// x86asm can index past the end of a truncated instruction.
	defer func() { ok = recover() == nil && ok }()
	in, err := x86asm.Decode(code, 64)
	return in, err == nil && in.Op != 0 && in.Len > 0 && in.Len <= len(code)
}

// measureVector measures a VEX or EVEX instruction, of which x86asm knows only some.
// None is a branch, and all are laid out alike. length is 0 if it cannot be measured.
// relative is where the instruction has a displacement from RIP, or 0.
func measureVector(code []byte) (length, relative int) {
	var b [8]byte
	copy(b[:], code)
	at, table := 2, byte(1)
	switch b[0] {
	case vex3:
		at, table = 3, b[1]&0x1f
	case evex:
		at, table = 4, b[1]&7
	}
	opcode, mod, base := b[at], b[at+1]>>6, b[at+1]&7
	if table < 1 || table > 3 {
		return 0, 0
	} else if table == 1 && opcode == 0x77 { // vzeroupper has no operands
		return at + 1, 0
	}
	at += 2
	if mod == 0 && base == 5 {
		relative = at
	}
	if mod != 3 && base == 4 {
		at, base = at+1, b[at]&7
	}
	if mod == 1 {
		at++
	} else if mod == 2 || mod == 0 && base == 5 {
		at += 4
	}
	if table == 3 || table == 1 && slices.Contains([]byte{0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6}, opcode) {
		at++
	}
	return at, relative
}

func isX86Call(code []byte) bool {
	in, ok := decodeLegacy(code)
	return ok && in.Op == x86asm.CALL
}

func endsWithX86Call(before []byte) bool {
	for length := 2; length <= len(before); length++ {
		if in, ok := decodeLegacy(before[len(before)-length:]); ok && in.Len == length && in.Op == x86asm.CALL {
			return true
		}
	}
	return false
}

// The kernel refuses lock and most segment prefixes. It takes a vector instruction, but
// may then emulate the branch or the nop that has the same opcode byte.
func probeableOnX86(code []byte) bool {
	for _, b := range code {
		switch b {
		case 0x26, 0x2e, 0x36, 0x3e, 0xf0:
			return false
		case 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3:
		default:
			return !isVector(b)
		}
	}
	return false
}
