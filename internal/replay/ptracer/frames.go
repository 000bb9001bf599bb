package ptracer

import (
	"debug/elf"
	"encoding/binary"
	"sort"
)

// DWARF's numbers for the two registers that find an amd64 frame.
const (
	framePointer = 6
	stackPointer = 7
)

// frameRule says how to find a function's caller. The caller's stack begins at
// base plus offset, just above the return address.
type frameRule struct {
	base, offset int64
	// saved is where the caller's frame pointer is, from there; zero if still in its register.
	saved int64
	known bool
}

// cursor reads unwind tables. Past their end it reads zeros.
type cursor []byte

func (c *cursor) take(n int) []byte {
	taken := make([]byte, 8)
	n = min(max(n, 0), len(*c))
	copy(taken, (*c)[:n])
	*c = (*c)[n:]
	return taken
}

func (c *cursor) fixed(n int) int64 { return int64(binary.LittleEndian.Uint64(c.take(n))) }

func (c *cursor) varint(signed bool) (value int64) {
	for shift := 0; ; shift += 7 {
		b := c.fixed(1)
		if value |= (b & 0x7f) << shift; b < 0x80 {
			if signed && b&0x40 != 0 {
				value |= -1 << (shift + 7)
			}
			return value
		}
	}
}

// ruleAt reads the rule for an address out of the .eh_frame of an object whose
// first page is at base. It knows the encodings that GCC and clang use.
func ruleAt(read func(address uint64, n int) []byte, base, pc uint64) frameRule {
	const headerSize, segmentSize, usualEncodings, maxEntry = 64, 56, 0x3b031b01, 1 << 16
	header := read(base, headerSize)
	if len(header) < headerSize || string(header[:4]) != elf.ELFMAG {
		return frameRule{}
	}
	le := binary.LittleEndian
	var index, first uint64
	for s := read(base+le.Uint64(header[32:]), segmentSize*int(le.Uint16(header[56:]))); len(s) >= segmentSize; s = s[segmentSize:] {
		if kind := elf.ProgType(le.Uint32(s)); kind == elf.PT_GNU_EH_FRAME {
			index = le.Uint64(s[16:])
		} else if kind == elf.PT_LOAD && le.Uint64(s[8:]) == 0 {
			first = le.Uint64(s[16:])
		}
	}
	index += base - first
	word := func(at uint64) int64 {
		c := cursor(read(at, 4))
		return int64(int32(c.fixed(4)))
	}
	if word(index) != usualEncodings {
		return frameRule{}
	}
	entry := func(i, field int) uint64 { return index + uint64(word(index+12+uint64(8*i+4*field))) }
	i := sort.Search(int(word(index+8)), func(i int) bool { return entry(i, 0) > pc }) - 1
	if i < 0 {
		return frameRule{}
	}
	at := entry(i, 1)
	shared := at + 4 - uint64(word(at+4))
	common, own := cursor(read(shared+4, int(min(word(shared), maxEntry)))), cursor(read(at+4, int(min(word(at), maxEntry))))
	return runRules(common, own, int64(pc-entry(i, 0)))
}

// runRules runs a function's CIE and FDE, up to a distance into its code.
func runRules(common, own cursor, distance int64) frameRule {
	common.take(5)
	if common.fixed(1) != 'z' {
		return frameRule{}
	}
	for common.fixed(1) != 0 {
		continue
	}
	codeUnit, dataUnit := common.varint(false), common.varint(true)
	common.take(1)
	common.take(int(common.varint(false)))
	if own.take(8); distance >= own.fixed(4) {
		return frameRule{}
	}
	own.take(int(own.varint(false)))

	rule, remembered := frameRule{known: true}, []frameRule(nil)
	for c := append(common[:len(common):len(common)], own...); len(c) > 0 && distance >= 0; {
		switch op := c.fixed(1); {
		case op>>6 == 1:
			distance -= op & 0x3f * codeUnit
		case op>>6 == 2:
			if offset := c.varint(false) * dataUnit; op&0x3f == framePointer {
				rule.saved = offset
			}
		case op>>6 == 3:
			if op&0x3f == framePointer {
				rule.saved = 0
			}
		case op == 0x00:
		case op >= 0x02 && op <= 0x04:
			distance -= c.fixed(1<<(op-2)) * codeUnit
		case op == 0x0a:
			remembered = append(remembered, rule)
		case op == 0x0b && len(remembered) > 0:
			rule, remembered = remembered[len(remembered)-1], remembered[:len(remembered)-1]
		case op == 0x0c:
			rule.base, rule.offset = c.varint(false), c.varint(false)
		case op == 0x0d:
			rule.base = c.varint(false)
		case op == 0x0e:
			rule.offset = c.varint(false)
		case op == 0x2e: // the size of the arguments
			c.varint(false)
		default:
			return frameRule{}
		}
	}
	rule.known = rule.base == framePointer || rule.base == stackPointer
	return rule
}
