package liveprobe

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// As in bpf/live/arguments.h.
const (
	skipped = iota
	constant
	inRegister
	inMemory
)

// operand says where an argument lies. Registers are offsets in the program's context.
type operand struct {
	place, scale, bytes uint8
	base, index         uint16
	offset              int64
	// signed comes from a USDT argument's note. Any other operand counts as signed.
	signed bool
}

// x86Registers are in the order of struct pt_regs, under the stem of their names.
var x86Registers = []string{"r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8", "ax", "cx", "dx", "si", "di", "", "", "", "", "sp"}

var (
	x86Register = regexp.MustCompile(`^(?:(r\d+)[dwb]?|[re]?([a-d]x|[sd]i|[bs]p)l?|([a-d])l)$`)
	x86Memory   = regexp.MustCompile(`^(-?\w*)\(%(\w+)(?:,%(\w+)(?:,([1248]))?)?\)$`)
	armMemory   = regexp.MustCompile(`^\[(\w+)(?:, *#?(-?\w+))?\]$`)
	// An Arm operand may hold a space, so the list is cut before each size.
	operandSize = regexp.MustCompile(`(?:^| +)(-?)(\d+)(f?)@`)
)

func registerOffset(arch, name string) (uint16, bool) {
	if arch == "arm64" {
		n, err := strconv.ParseUint(strings.TrimLeft(name, "xw"), 10, 8)
		if name == "sp" {
			return 8 * 31, true
		}
		return uint16(8 * n), err == nil && n < 31 && name[0] > '9'
	}
	m := x86Register.FindStringSubmatch(name)
	if m == nil {
		return 0, false
	} else if m[3] != "" {
		m[3] += "x"
	}
	at := slices.Index(x86Registers, m[1]+m[2]+m[3])
	return uint16(8 * at), at >= 0
}

// The registers that hold a call's arguments, in order.
var (
	cConvention       = map[string]string{"amd64": "di si dx cx r8 r9", "arm64": "x0 x1 x2 x3 x4 x5"}
	goConvention      = map[string]string{"amd64": "ax bx cx di si r8 r9 r10 r11", "arm64": "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11"}
	syscallConvention = map[string]string{"amd64": "di si dx r10 r8 r9", "arm64": "x0 x1 x2 x3 x4 x5"}
)

func inRegisters(arch string, convention map[string]string) (operands []operand) {
	for name := range strings.FieldsSeq(convention[arch]) {
		at, _ := registerOffset(arch, name)
		operands = append(operands, operand{place: inRegister, base: at, bytes: 8, signed: true})
	}
	return operands
}

// inArray returns the operands for fentry and raw tracepoints, whose context is an array of their
// arguments.
func inArray(count int) (operands []operand) {
	for i := range count {
		operands = append(operands, operand{place: inRegister, base: uint16(8 * i), bytes: 8, signed: true})
	}
	return operands
}

// markerOperands parses the first len(types) operands of a USDT note.
func markerOperands(arch, text string, types []string) (operands []operand, err error) {
	sizes, places := operandSize.FindAllStringSubmatch(text, -1), operandSize.Split(text, -1)
	for i, size := range sizes[:min(len(sizes), len(types))] {
		o, ok := parseOperand(arch, strings.TrimSpace(places[i+1]))
		if types[i] != skip && (!ok || size[3] != "" || !slices.Contains([]string{"1", "2", "4", "8"}, size[2])) {
			return nil, fmt.Errorf("argument %d, at %q, cannot be read; give %s for it", i+1, strings.TrimSpace(size[0])+places[i+1], skip)
		}
		o.signed, o.bytes = size[1] != "", size[2][0]-'0'
		operands = append(operands, o)
	}
	return operands, nil
}

func parseOperand(arch, text string) (o operand, ok bool) {
	var m []string // the offset, base, index and scale
	if arm := armMemory.FindStringSubmatch(text); arch == "arm64" && arm != nil {
		m = []string{arm[2], arm[1], "", ""}
	} else if x86 := x86Memory.FindStringSubmatch(text); arch != "arm64" && x86 != nil {
		m = x86[1:]
	} else if o.base, ok = registerOffset(arch, strings.TrimPrefix(text, "%")); ok {
		o.place = inRegister
		return o, true
	} else {
		value, err := strconv.ParseInt(strings.TrimLeft(text, "$#"), 0, 64)
		return operand{place: constant, offset: value}, err == nil && (arch == "arm64" || text[0] == '$')
	}
	var err error
	if m[0] != "" {
		o.offset, err = strconv.ParseInt(m[0], 0, 64)
	}
	o.place = inMemory
	o.base, ok = registerOffset(arch, m[1])
	if ok && m[2] != "" {
		o.index, ok = registerOffset(arch, m[2])
		o.scale = (m[3] + "1")[0] - '0'
	}
	return o, ok && err == nil
}
