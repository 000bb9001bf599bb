package join

import (
	"cmp"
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

// SlowestFirst returns the positions of the spans, by their duration.
func (b *Batch) SlowestFirst() []int {
	if len(b.order) != len(b.Spans) {
		b.order = b.order[:0]
		for i := range b.Spans {
			b.order = append(b.order, i)
		}
		// Those too short for a verdict keep the order of time, which is the quickest to join.
		rank := func(i int) time.Duration { return max(b.Spans[i].Duration(), b.Short-1) }
		slices.SortFunc(b.order, func(i, j int) int { return cmp.Or(cmp.Compare(rank(j), rank(i)), i-j) })
	}
	return b.order
}
