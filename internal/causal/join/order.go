package join

import (
	"math"
	"slices"
	"time"
)

// Duration is how long a span says that it lasted, or 0 if its end is before its start.
func (s *Span) Duration() time.Duration {
	if uint64(s.End) < uint64(s.Start) {
		return 0
	}
	return time.Duration(min(uint64(s.End-s.Start), 1<<62))
}

// SlowestFirst returns the positions of the spans, by their duration. Those within about a tenth of
// each other, and those too short for a verdict, go from the last to end to the first: an outer span
// then comes before an inner one, and neighbours in the timeline come together, which is quicker.
func (b *Batch) SlowestFirst() []int {
	if len(b.order) != len(b.Spans) {
		b.order = b.order[:0]
		// Each is sorted as one number: its rank, and below that its position.
		const positionBits = 32
		for i := range b.Spans {
			rank := math.Float32bits(float32(max(b.Spans[i].Duration(), b.Short-1))) >> 20
			b.order = append(b.order, int(rank)<<positionBits|i)
		}
		slices.Sort(b.order)
		slices.Reverse(b.order)
		for i := range b.order {
			b.order[i] &= 1<<positionBits - 1
		}
	}
	return b.order
}
