package compare

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/mathext"
)

// rank is the index of a quantile among so many sorted values.
func rank(count int, q float64) int {
	return min(max(int(math.Ceil(q*float64(count)-1e-9))-1, 0), count-1)
}

// quantile is one of a side's durations.
type quantile struct {
	q, value float64
	sorted   []float64
	// above describes which spans lie above it.
	above moments
	// limit is the most independent spans that the durations are worth.
	limit float64
}

// mostWorth keeps the beta function where it converges. More would narrow nothing that matters.
const mostWorth = 20_000

// quantileOf takes the durations in order of time, and sorted.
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
	worth := float64(count) // so many independent spans would tell as much
	if q.above.plain > 0 {
		worth *= q.above.plain / q.above.variance(other.above)
	}
	worth = min(worth, q.limit, mostWorth)
	under := func(n int) float64 { // the chance that value number n lies under the true quantile
		k := float64(n+1) * (worth + 1) / float64(count+1)
		return mathext.RegIncBeta(k, worth+1-k, q.q)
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
