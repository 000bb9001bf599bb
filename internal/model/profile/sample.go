package profile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/model/cause"
)

// Kind is what a profile measures.
type Kind uint8

// The kinds, in the order of enum kind in bpf/profile/stacks.h.
const (
	CPU    Kind = iota
	OffCPU      // waits, except those only for a CPU
	Memory      // pages that were touched for the first time
	Alloc       // what allocators were asked for

	Kinds = int(Alloc) + 1
)

var kinds = [Kinds]struct{ name, measure, unit string }{
	{"cpu", "cpu", "nanoseconds"}, {"offcpu", "off_cpu", "nanoseconds"}, {"memory", "page_faults", "bytes"}, {"alloc", "alloc_space", "bytes"},
}

func (k Kind) String() string { return kinds[k].name }

// Type is the kind's sample type, in pprof and in OTLP.
func (k Kind) Type() (measure, unit string) { return kinds[k].measure, kinds[k].unit }

// IsTime reports whether its values are nanoseconds, and not bytes.
func (k Kind) IsTime() bool { return k <= OffCPU }

// ParseKind is the inverse of String.
func ParseKind(name string) (Kind, error) {
	for k := range kinds {
		if kinds[k].name == name {
			return Kind(k), nil
		}
	}
	return 0, fmt.Errorf("%.40q is no type of profile: there are cpu, offcpu, memory and alloc", name)
}

// Process is where samples were taken. Service and Container may be "".
type Process struct {
	PID                               uint32
	Name, Runtime, Service, Container string
}

// Sample is what was measured under one stack. Its lists are shared, and never changed.
type Sample struct {
	Kind    Kind
	Process *Process // may be nil
	Thread  string
	// Stack and Waker have the outermost frame first. Waker begins with the name of the waker's
	// thread.
	Stack, Waker []string
	// Count is how many stacks were taken, and Value the nanoseconds or bytes that they stand for.
	Count, Value int64
	// A span's sample has a Cause, and the Time of its first stack on the kernel's clock.
	Cause cause.Cause
	Time  int64
}

// CauseName returns the name of Cause, or "" for a sample that belongs to no span.
func (s *Sample) CauseName() string {
	if s.Cause == cause.Unknown {
		return ""
	}
	return s.Cause.String()
}

// Key is the same for the samples that may be added up.
func (s *Sample) Key() string {
	var process Process
	if s.Process != nil {
		process = *s.Process
	}
	head := fmt.Sprintln(uint8(s.Kind), uint8(s.Cause), process.PID, len(s.Stack))
	return strings.Join(slices.Concat([]string{head, process.Name, s.Thread}, s.Stack, s.Waker), "\x00")
}

// Others stands for the stacks that there was no room for.
const Others = "[other stacks]"

// Profile is the samples of a stretch of time.
type Profile struct {
	Start    time.Time
	Duration time.Duration
	// Period is the time on a CPU between two samples, or 0.
	Period  time.Duration
	Samples []Sample
	// Lost counts the records for which the kernel's buffer had no room, and Unsure the waits
	// whose end was not seen.
	Lost, Unsure uint64

	index map[string]int
}

// Add merges a sample into the one with the same Key. Once the profile has maxSamples, new stacks
// are counted under Others.
func (p *Profile) Add(s Sample, maxSamples int) {
	key := s.Key()
	if _, known := p.index[key]; !known && len(p.Samples) >= maxSamples {
		s.Process, s.Thread, s.Stack, s.Waker = nil, "", []string{Others}, nil
		key = s.Key()
	}
	if i, known := p.index[key]; known {
		p.Samples[i].Count, p.Samples[i].Value = p.Samples[i].Count+s.Count, p.Samples[i].Value+s.Value
		return
	} else if p.index == nil {
		p.index = map[string]int{}
	}
	p.index[key], p.Samples = len(p.Samples), append(p.Samples, s)
}

// Fold sums the samples by stack, and divides their values by unit. A stack begins with its
// process's name, if it has one.
func Fold(samples []Sample, unit float64) Folded {
	f := Folded{}
	for _, s := range samples {
		stack := Woken(s.Stack, s.Waker)
		if s.Process != nil {
			stack = slices.Concat([]string{s.Process.Name}, stack)
		}
		f.Add(stack, float64(s.Value)/unit)
	}
	return f
}

// Heaviest follows the heaviest callee from the outermost frame, for as long as that callee
// outweighs its caller's self value. It returns the stack, and the total value under its last
// frame.
func Heaviest(samples []Sample) (stack []string, value int64) {
	samples = slices.Clone(samples)
	for depth := 0; len(samples) > 0; depth++ {
		var own int64
		callees, best := map[string]int64{}, ""
		for _, s := range samples {
			if len(s.Stack) == depth {
				own += s.Value
				continue
			}
			callees[s.Stack[depth]] += s.Value
			if callees[s.Stack[depth]] > callees[best] {
				best = s.Stack[depth]
			}
		}
		if callees[best] <= own {
			break
		}
		stack, value = append(stack, best), callees[best]
		samples = slices.DeleteFunc(samples, func(s Sample) bool { return len(s.Stack) == depth || s.Stack[depth] != best })
	}
	return stack, value
}
