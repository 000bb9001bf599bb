package liveprobe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxArguments = len(programsOperands{}.Of)
	maxSlowest   = 10
	skip         = "_"
	// The shapes of bpf/live/arguments.h.
	cString, goString = 1, 2
)

var argumentTypes = []string{"int", "int32", "uint", "hex", "str", skip}

// Call is one of the slowest calls, with the arguments that were asked for.
type Call struct {
	Duration  uint64   `json:"duration_ns"`
	Arguments []string `json:"args"`
}

// layout assigns the operands to the argument types, in order. A Go string takes two operands.
func layout(types []string, operands []operand, inGo bool) (l programsOperands, used []operand, err error) {
	next := 0
	for i, name := range types {
		width := 1
		if name == "str" && inGo {
			width = 2
		}
		if next+width > len(operands) {
			return l, nil, fmt.Errorf("%d arguments were asked for, but only %d can be read", len(types), i)
		}
		o, to := operands[next], &l.Of[i]
		used, next = append(used, o), next+width
		if name == skip {
			continue
		}
		to.Place, to.Base, to.Index, to.Scale, to.Offset, to.Bytes = o.place, o.base, o.index, o.scale, o.offset, o.bytes
		if width == 2 {
			to.Shape, to.Index = goString, operands[next-1].base
		} else if name == "str" {
			to.Shape = cString
		}
	}
	return l, used, nil
}

// slowest keeps the arguments of the slowest calls, redacted as they arrive.
type slowest struct {
	types    []string
	operands []operand
	redactor redactor
	calls    []Call
}

// add keeps a call if it is among the slowest, and returns how long a later call must take to be
// kept.
func (s *slowest) add(sample *programsSample) uint64 {
	if len(s.calls) < maxSlowest || sample.Duration > s.calls[maxSlowest-1].Duration {
		call := Call{Duration: sample.Duration}
		for i := range s.types {
			call.Arguments = append(call.Arguments, s.show(sample, i))
		}
		s.calls = append(s.calls, call)
		slices.SortStableFunc(s.calls, func(a, b Call) int { return cmp.Compare(b.Duration, a.Duration) })
	}
	if len(s.calls) < maxSlowest {
		return 0
	}
	s.calls = s.calls[:maxSlowest]
	return s.calls[maxSlowest-1].Duration
}

func (s *slowest) show(sample *programsSample, i int) string {
	if s.types[i] == skip {
		return skip
	} else if sample.Unreadable[i] != 0 {
		return "(unreadable)"
	}
	spare := 64 - 8*s.operands[i].bytes
	value := sample.Numbers[i] << spare >> spare
	text := strconv.FormatUint(value, 10)
	switch s.types[i] {
	case "str":
		text = unix.ByteSliceToString(sample.Texts[i][:])
		if len(text) == len(sample.Texts[i])-1 {
			text += "…"
		}
		return s.redactor.text(strings.ToValidUTF8(text, "\uFFFD"))
	case "hex":
		text = fmt.Sprintf("%#x", value)
	case "int32":
		text = fmt.Sprint(int32(value))
	case "int":
		if s.operands[i].signed {
			text = fmt.Sprint(int64(value<<spare) >> spare)
		}
	}
	return s.redactor.number(text)
}
