package compare

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/mathext"
)

// rank is the index of a quantile among count sorted values.
func rank(count int, q float64) int {
	return min(max(int(math.Ceil(q*float64(count)-1e-9))-1, 0), count-1)
}

// quantile is the q-th quantile of a side's durations, with what its interval needs.
type quantile struct {
	q, value float64
	sorted   []float64
	// above describes the series that is 1 for each span above the quantile, and 0 for the others.
	above moments
	// limit bounds the effective sample size.
	limit float64
}

// maxEffectiveSize bounds the effective sample size, to keep the beta function where it converges. A larger size would hardly narrow an interval.
const maxEffectiveSize = 20_000

// quantileOf takes the same durations twice: list in order of time, and sorted in order of size.
func quantileOf(list, sorted []float64, limit, q float64) quantile {
	if len(list) == 0 {
		return quantile{}
	}
	result := quantile{q: q, value: sorted[rank(len(sorted), q)], sorted: sorted, limit: limit}
	var above series
	for n := range list {
		if list[n] > result.value {
			above.add(n, len(list), 1)
		}
	}
	result.above = above.moments(len(list))
	return result
}

// margins says how far below and above its value the true quantile may lie.
func (q quantile) margins(alpha float64, other quantile) (below, above float64) {
	count := len(q.sorted)
	effective := float64(count) // the number of independent spans that would tell as much
	if q.above.plain > 0 {
		effective *= q.above.plain / q.above.variance(other.above)
	}
	effective = min(effective, q.limit, maxEffectiveSize)
	under := func(n int) float64 { // the chance that value number n lies under the true quantile
		k := float64(n+1) * (effective + 1) / float64(count+1)
		return mathext.RegIncBeta(k, effective+1-k, q.q)
	}
	below, above = q.value, math.Inf(1)
	if n := sort.Search(count, func(n int) bool { return under(n) < 1-alpha/2 }); n > 0 {
		below = max(q.value-q.sorted[n-1], 0)
	}
	if n := sort.Search(count, func(n int) bool { return under(n) <= alpha/2 }); n < count {
		above = max(q.sorted[n]-q.value, 0)
	}
	return below, above
}

// between squares and adds the margins of two quantiles, as Newcombe does for proportions.
func between(before, after quantile) interval {
	return func(alpha float64) (low, high float64) {
		belowB, aboveB := before.margins(alpha, after)
		belowA, aboveA := after.margins(alpha, before)
		growth := after.value - before.value
		return growth - math.Hypot(belowA, aboveB), growth + math.Hypot(aboveA, belowB)
	}
}
