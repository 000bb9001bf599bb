package codeflow

import "encoding/binary"

func decodeARM(code []byte) (instruction, bool) {
	if len(code) < 4 {
		return instruction{}, false
	}
	word, i := binary.LittleEndian.Uint32(code), instruction{length: 4}
	distance := func(low, bits int) int64 { return int64(int32(word<<(32-low-bits))>>(32-bits)) * 4 }
	switch {
	case word&0xfffffc1f == 0xd65f0000: // ret
		i.kind = returns
	case word&0xfc000000 == 0x14000000: // b
		i.kind, i.distance = jumps, distance(0, 26)
	case word&0xfc000000 == 0x94000000: // bl
		i.kind, i.distance = calls, distance(0, 26)
	case word&0xff000000 == 0x54000000, word&0x7e000000 == 0x34000000: // b.cond, cbz, cbnz
		i.kind, i.distance = jumps, distance(5, 19)
	case word&0x7e000000 == 0x36000000: // tbz, tbnz
		i.kind, i.distance = jumps, distance(5, 14)
	case word&0xfe200000 == 0xd6000000: // br, and the authenticating returns, which take no uprobe
		i.kind = computed
	case word&0x3b000000 == 0x18000000: // ldr of a literal
		i.kind, i.distance, i.loaded = loads, distance(5, 19), 4<<min(2, word>>30)
	}
	return i, true
}

func endsWithARMCall(before []byte) bool {
	if len(before) < 4 {
		return false
	}
	word := binary.LittleEndian.Uint32(before[len(before)-4:])
	return word&0xfc000000 == 0x94000000 || word&0xfee00000 == 0xd6200000 // bl, blr
}
