// Package profile holds stacks with weights, and writes them as text and as flame graphs.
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
	// Kernel ends the name of a kernel function.
	Kernel = "_[k]"
	// WokenBy is the frame that parts a wait's stack from its waker's, which follows it innermost first.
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
		key.WriteString(strings.Map(plain, frame))
	}
	f[key.String()] += weight
}

// plain keeps a name from ending its frame or its line, and from driving a terminal.
func plain(r rune) rune {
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
		_, _ = fmt.Fprintf(out, "%s %s\n", stack, strconv.FormatFloat(f[stack], 'f', -1, 64)) // Flush reports it
	}
	return out.Flush()
}

// WriteBoth writes a line for each stack of either, with its weight before and after.
func WriteBoth(w io.Writer, before, after Folded) error {
	either := maps.Clone(before)
	maps.Copy(either, after)
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(either)) {
		_, _ = fmt.Fprintf(out, "%s %.0f %.0f\n", stack, before[stack], after[stack]) // Flush reports it
	}
	return out.Flush()
}

// Samples has one for each stack, whose value is its weight times a factor.
func (f Folded) Samples(factor float64) (samples []Sample) {
	for _, stack := range slices.Sorted(maps.Keys(f)) {
		samples = append(samples, Sample{Stack: strings.Split(stack, ";"), Count: 1, Value: int64(factor * min(f[stack], 1<<52))})
	}
	return samples
}

const (
	longestLine = 1 << 20
	mostText    = 256 << 20
)

// ReadFolded reads what Write writes.
func ReadFolded(r io.Reader) (Folded, error) {
	f, size, number := Folded{}, 0, 1
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, longestLine)
	for ; lines.Scan(); number++ {
		if size += len(lines.Bytes()) + 1; size > mostText {
			return nil, fmt.Errorf("folded stacks may take %d MiB at most", mostText>>20)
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
		return nil, fmt.Errorf("line %d is longer than %d MiB", number, longestLine>>20)
	}
	return f, lines.Err()
}
