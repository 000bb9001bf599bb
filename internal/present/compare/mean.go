package compare

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

const stretches = 20

// series sums one measure over spans in order of time. A span for which nothing is added counts as zero.
type series struct {
	sums    [stretches]float64
	squares float64
}

// add takes the value of span number n, of count.
func (s *series) add(n, count int, value float64) {
	s.sums[n*min(count, stretches)/count] += value
	s.squares += value * value
}

// moments describe a series.
type moments struct {
	mean float64
	// plain is the variance of one span, and stretched that variance as the stretches show it.
	plain, stretched float64
	// drift is the correlation of each stretch with the next.
	drift float64
}

func (s *series) moments(count int) (m moments) {
	if s == nil || count == 0 {
		return m
	}
	for _, sum := range s.sums {
		m.mean += sum
	}
	m.mean /= float64(count)
	if count == 1 {
		return m
	}
	k := min(count, stretches)
	first := func(stretch int) int { return (stretch*count + k - 1) / k }
	var squares, products, last float64
	for n, sum := range s.sums[:k] {
		size := float64(first(n+1) - first(n))
		off := (sum - size*m.mean) / math.Sqrt(size)
		squares, products, last = squares+off*off, products+off*last, off
	}
	m.plain, m.stretched = max(s.squares-float64(count)*m.mean*m.mean, 0)/float64(count-1), squares/float64(k-1)
	if squares > 0 {
		m.drift = products / squares
	}
	return m
}

// variance is the effective variance of one span, for the error of the mean. A drift that outlasts a
// stretch widens it only if the other side drifts too: a drift on one side alone is the change being sought.
func (m moments) variance(other moments) float64 {
	drift := 0.0
	if m.stretched > 2*m.plain && other.stretched > 2*other.plain {
		// Twenty stretches tell it only roughly, and too low.
		drift = min(max((m.drift+other.drift)/2+0.2, 0.35), 0.7)
	}
	return max(m.plain, m.stretched*(1+drift)/(1-drift))
}

// means is two means with the error of their difference. They add up over operations.
type means struct {
	before, after float64
	variance      float64
	// varianceTerm is the variance squared over its degrees of freedom, which add up in this form (Satterthwaite).
	varianceTerm float64
	// below and above widen the interval of the difference, for what no sample shows.
	below, above float64
}

func meansOf(before, after *series, countBefore, countAfter int) (m means) {
	mb, ma := before.moments(countBefore), after.moments(countAfter)
	m.before, m.after = mb.mean, ma.mean
	if min(countBefore, countAfter) < 2 {
		return m
	}
	b, a := mb.variance(ma), ma.variance(mb)
	nb, na := float64(countBefore), float64(countAfter)
	freeB, freeA := min(nb, stretches)-1, min(na, stretches)-1
	welch, pooled := b/nb+a/na, (b*(nb-1)+a*(na-1))/(nb+na-2)*(1/nb+1/na)
	if welch > 0 {
		m.variance = max(welch, pooled)
		scale := m.variance / welch
		m.varianceTerm = (b*b/(nb*nb*freeB) + a*a/(na*na*freeA)) * scale * scale
	}
	return m
}

func (m *means) add(o means, weight float64) {
	m.before += weight * o.before
	m.after += weight * o.after
	m.variance += weight * weight * o.variance
	m.varianceTerm += math.Pow(weight, 4) * o.varianceTerm
	m.below += weight * o.below
	m.above += weight * o.above
}

func (m means) interval(alpha float64) (low, high float64) {
	margin := 0.0
	if m.varianceTerm > 0 {
		// Student's t, from the beta function that gives its two tails.
		free := m.variance * m.variance / m.varianceTerm
		x := mathext.InvRegIncBeta(free/2, 0.5, alpha)
		margin = math.Sqrt(m.variance * free * (1 - x) / x)
	}
	return m.after - m.before - margin - m.below, m.after - m.before + margin + m.above
}
