package join

import (
	"math"
	"slices"
	"time"
)

// maxDuration is far above any real span's, and leaves room to add to it.
const maxDuration time.Duration = 1 << 62

// Duration is how long a span says that it lasted, or 0 if its end is before its start.
func (s *Span) Duration() time.Duration {
	if uint64(s.End) < uint64(s.Start) {
		return 0
	}
	return time.Duration(min(uint64(s.End-s.Start), uint64(maxDuration)))
}

// SlowestFirst returns the positions of the examined spans, by falling duration. Spans within about a tenth of
// each other, and all that are too short for a verdict, go from the last in the batch to the first. An outer
// span then comes before an inner one, and spans that are near in time come together, which the caches favour.
func (b *Batch) SlowestFirst() []int {
	if len(b.order) != len(b.examined) {
		b.order = b.order[:0]
		// Each span is sorted as one number: its rank in the high bits, and its position in the low.
		// The rank is its duration as a float32, with all but three bits of the fraction dropped.
		const positionBits, droppedBits = 32, 20
		for _, i := range b.examined {
			rank := math.Float32bits(float32(max(b.Spans[i].Duration(), b.Short-1))) >> droppedBits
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
