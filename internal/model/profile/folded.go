// Package profile holds stacks with weights. It reads and writes them as pprof and as folded text,
// and draws them as flame graphs.
//
// An off-CPU sample has two stacks, the waiter's and its waker's. Folded text and flame graphs put
// the waker's upside down on top of the waiter's; pprof keeps it in a label.
package profile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Folded is the weight of each stack. A key is its frames from the outermost in, joined by ";".
type Folded map[string]float64

const (
	// SampleKind is the kind of an Event that is time under one stack.
	SampleKind = "sample"
	// Kernel is the suffix of a kernel function's name.
	Kernel = "_[k]"
	// WokenBy is the frame that separates a wait's stack from its waker's, which follows innermost
	// first.
	WokenBy = "[woken by]"
	// NoStack stands for a stack that could not be had.
	NoStack = "[no stack]"
)

// Add counts a stack, the outermost frame first. A weight that is not above zero is left out.
func (f Folded) Add(stack []string, weight float64) {
	if !(weight > 0) || math.IsInf(weight, 0) {
		return
	}
	if len(stack) == 0 {
		stack = []string{NoStack}
	}
	var key strings.Builder
	for i, frame := range stack {
		if i > 0 {
			key.WriteByte(';')
		}
		key.WriteString(strings.Map(sanitize, frame))
	}
	f[key.String()] += weight
}

// sanitize replaces the characters that would end a frame or a line, or control a terminal.
func sanitize(r rune) rune {
	switch {
	case r == ';':
		return ':'
	case !unicode.IsPrint(r):
		return '?'
	}
	return r
}

// Total is the weight of all stacks.
func (f Folded) Total() (sum float64) {
	for _, stack := range slices.Sorted(maps.Keys(f)) {
		sum += f[stack]
	}
	return sum
}

// Woken puts a waker's stack, if there is one, upside down on that of the wait.
func Woken(stack, waker []string) []string {
	if len(waker) == 0 {
		return stack
	}
	both := slices.Concat(stack, []string{WokenBy}, waker)
	slices.Reverse(both[len(stack)+1:])
	return both
}

// Write writes a line for each stack, in their order: the frames, a space and the weight.
func (f Folded) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(f)) {
		_, _ = fmt.Fprintf(out, "%s %s\n", stack, strconv.FormatFloat(f[stack], 'f', -1, 64)) // Flush reports any error
	}
	return out.Flush()
}

// WriteBoth writes a line for each stack in either profile, with its weights before and after.
func WriteBoth(w io.Writer, before, after Folded) error {
	either := maps.Clone(before)
	maps.Copy(either, after)
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(either)) {
		_, _ = fmt.Fprintf(out, "%s %.0f %.0f\n", stack, before[stack], after[stack]) // Flush reports any error
	}
	return out.Flush()
}

// Samples returns a sample for each stack, whose value is the stack's weight times factor.
func (f Folded) Samples(factor float64) (samples []Sample) {
	for _, stack := range slices.Sorted(maps.Keys(f)) {
		samples = append(samples, Sample{Stack: strings.Split(stack, ";"), Count: 1, Value: int64(factor * min(f[stack], 1<<52))})
	}
	return samples
}

const (
	maxLineBytes   = 1 << 20
	maxFoldedBytes = 256 << 20
)

// ReadFolded reads what Write writes.
func ReadFolded(r io.Reader) (Folded, error) {
	f, size, number := Folded{}, 0, 1
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	for ; lines.Scan(); number++ {
		size += len(lines.Bytes()) + 1
		if size > maxFoldedBytes {
			return nil, fmt.Errorf("folded stacks may take %d MiB at most", maxFoldedBytes>>20)
		}
		line := string(bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))))
		if line == "" {
			continue
		}
		cut := strings.LastIndexAny(line, " \t")
		weight, err := strconv.ParseFloat(line[cut+1:], 64)
		if cut < 0 || err != nil || !(weight >= 0 && weight < 1e30) {
			return nil, fmt.Errorf(`line %d: expected frames and a weight, such as "main;serve 12", not %.60q`, number, line)
		}
		f.Add(strings.Split(strings.TrimSpace(line[:cut]), ";"), weight)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than %d MiB", number, maxLineBytes>>20)
	}
	return f, lines.Err()
}
