package compare

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/underspan/underspan/internal/model/cause"
)

// Every span has a duration, and only some have states. Those that lack them are divided into
// strata, and a stratum's time is shared among the states as that of its sampled spans is, each
// weighted by causal.sample (a ratio estimator). So the states still sum to the durations, and
// a slow span that has states of its own never stands for a healthy one.

// Unsampled is a pseudo-state, for time in spans that have no states and no sampled span to estimate them from.
const Unsampled = "unsampled"

// kind is the stratum of a span.
type kind uint8

const (
	// complete spans stand for themselves: they have states, or their join failed.
	complete kind = iota
	// healthy spans have no verdict, and states only if they are in the sample.
	healthy
	// long spans are like healthy ones, but too long to pass for them: they may not have met the processor.
	long
	// brief spans have a verdict, and states only if they are in the sample.
	brief
	kinds
)

// Basis says how far the states of some spans rest on the sample. It is zero if they do not.
type Basis struct {
	// Estimated counts the spans whose states are estimated, and Sampled the spans on which the estimates rest.
	Estimated int `json:"estimated"`
	Sampled   int `json:"sampled"`
	// Unsure counts the estimated spans for which the sample has under MinSpans traces.
	Unsure int `json:"unsure"`
}

// Add adds the counts of o to b.
func (b *Basis) Add(o Basis) {
	b.Estimated, b.Sampled, b.Unsure = b.Estimated+o.Estimated, b.Sampled+o.Sampled, b.Unsure+o.Unsure
}

// known is the time that a brief verdict puts in the state of its wait. Only the rest is estimated.
func (o *observation) known() float64 {
	if o.kind != brief {
		return 0
	} else if o.weight > 0 {
		return min(o.impact, float64(o.states[o.wait]))
	}
	return o.impact
}

// rest is the part of a span's duration whose states are to be estimated.
func (o *observation) rest() float64 { return max(o.duration-o.known(), 0) }

// restIn is the part of [observation.rest] that a span spent in a state. The span must have states.
func (o *observation) restIn(state cause.State) float64 {
	if state == o.wait {
		return float64(o.states[state]) - o.known()
	}
	return float64(o.states[state])
}

type stratum struct {
	// spans counts the stratum's members, and ms sums their [observation.rest].
	spans int
	ms    float64
	// donors are the spans whose states stand for the members', in order of their traces.
	donors []observation
	// sampled counts the donors that are in the sample, and traces the distinct traces of those donors.
	sampled, traces int
	// missed is the variance of the members' rest that the donors do not show. It may lie in any state.
	missed float64
	shares [cause.States]float64
	// shared is false if there are no donors, and so no shares.
	shared bool
}

// sure reports whether the sample is large enough to show its own error.
func (s *stratum) sure() bool { return s.spans == 0 || s.traces >= MinSpans && s.shared }

// estimate is one side of an operation.
type estimate struct {
	list    []observation
	ignored [cause.States]bool
	strata  [kinds]stratum
}

func estimateOf(list, extra []observation, ignored [cause.States]bool) *estimate {
	e := &estimate{list: list, ignored: ignored}
	for k := healthy; k < kinds; k++ {
		e.strata[k] = stratumOf(k, list, extra)
	}
	return e
}

func stratumOf(k kind, list, extra []observation) (s stratum) {
	var rests []float64
	shortest, longest := math.Inf(1), 0.0
	for n := range list {
		if o := &list[n]; o.kind == k {
			rests, s.ms = append(rests, o.rest()), s.ms+o.rest()
			shortest, longest = min(shortest, o.duration), max(longest, o.duration)
		}
	}
	s.spans = len(rests)
	if s.spans == 0 {
		return s
	}
	traces := map[uint32]bool{}
	for _, from := range [][]observation{list, extra} {
		for n := range from {
			if o := &from[n]; o.kind == k && o.weight > 0 {
				s.donors, traces[o.trace] = append(s.donors, *o), true
			}
		}
	}
	s.sampled, s.traces = len(s.donors), len(traces)
	if s.traces < MinSpans {
		s.borrow(k, list, shortest, longest)
	}
	slices.SortStableFunc(s.donors, func(a, b observation) int { return cmp.Compare(a.trace, b.trace) })
	var shown []float64
	for n := range s.donors {
		shown, s.shared = append(shown, s.donors[n].rest()), s.shared || s.donors[n].rest() > 0
	}
	if !s.shared {
		return s
	}
	s.missed = max(stat.PopVariance(rests, nil)-stat.PopVariance(shown, nil), 0)
	for state := range cause.State(cause.States) {
		s.shares[state], _ = s.ratio(func(o *observation) float64 { return o.restIn(state) })
	}
	return s
}

// borrow adds to too small a sample the complete spans that last as long as the members, such as
// spans from before the operation had a baseline. Borrowed spans are not a random sample, so they give
// the likeliest figure but narrow no interval.
func (s *stratum) borrow(k kind, list []observation, shortest, longest float64) {
	for n := range s.donors {
		s.donors[n].weight = 1
	}
	for _, o := range list {
		if o.kind == complete && shortest <= o.duration && o.duration <= longest && float64(o.states[cause.Unattributed]) < o.duration/2 {
			o.kind = k
			s.donors = append(s.donors, o)
		}
	}
}

// ratio returns the share of the donors' rest that a measure takes, and the error of the members'
// sum of that measure. Whole traces are sampled, so each trace is one draw.
func (s *stratum) ratio(measure func(*observation) float64) (share float64, e sampleError) {
	var parts, wholes []float64
	var sum, whole float64
	for n := range s.donors {
		o := &s.donors[n]
		if n == 0 || o.trace != s.donors[n-1].trace {
			parts, wholes = append(parts, 0), append(wholes, 0)
		}
		x, r := float64(o.weight)*measure(o), float64(o.weight)*o.rest()
		parts[len(parts)-1] += x
		wholes[len(wholes)-1] += r
		sum, whole = sum+x, whole+r
	}
	if whole <= 0 {
		return 0, e
	}
	share = sum / whole
	if draws := float64(len(parts)); draws > 1 {
		var squares float64
		for n := range parts {
			squares += square(parts[n] - share*wholes[n])
		}
		e.variance = squares*draws/(draws-1)*square(s.ms/whole) + s.missed/draws*square(float64(s.spans))
		e.varianceTerm = e.variance * e.variance / (draws - 1)
	}
	return share, e
}

func square(x float64) float64 { return x * x }

// sampleError is what the sample adds to the error of a side's figure. Its fields mean the same as in [means].
type sampleError struct{ variance, varianceTerm, below, above float64 }

// add adds the error of a sum over one stratum, scaled to a mean over all the side's spans.
func (e *sampleError) add(sum sampleError, spans int) {
	n := float64(spans)
	e.variance, e.varianceTerm = e.variance+sum.variance/(n*n), e.varianceTerm+sum.varianceTerm/math.Pow(n, 4)
	e.below, e.above = e.below+sum.below/n, e.above+sum.above/n
}

func (m *means) addErrors(before, after sampleError) {
	m.add(means{
		variance: before.variance + after.variance, varianceTerm: before.varianceTerm + after.varianceTerm,
		below: before.above + after.below, above: before.below + after.above,
	}, 1)
}

// statesOf returns the states of a span, or what they are estimated to be.
func (e *estimate) statesOf(o *observation) (states [cause.States]float64, unsampled float64) {
	if o.kind == complete {
		for state, ms := range o.states {
			states[state] = float64(ms)
		}
		return states, 0
	}
	s := &e.strata[o.kind]
	for state, share := range s.shares {
		states[state] = share * o.rest()
	}
	states[o.wait] += o.known()
	if !s.shared {
		unsampled = o.rest()
	}
	return states, unsampled
}

// stateError is the sampling error of a state's mean. With too small a sample, the state may have none of a stratum's time, or all.
func (e *estimate) stateError(state cause.State) (total sampleError) {
	for k := range e.strata {
		if s := &e.strata[k]; !s.sure() {
			total.add(sampleError{below: s.shares[state] * s.ms, above: (1 - s.shares[state]) * s.ms}, len(e.list))
		} else if s.spans > 0 {
			_, sum := s.ratio(func(o *observation) float64 { return o.restIn(state) })
			total.add(sum, len(e.list))
		}
	}
	return total
}

func (e *estimate) ignoredRest(o *observation) (ms float64) {
	for state := range cause.State(cause.States) {
		if e.ignored[state] {
			ms += o.restIn(state)
		}
	}
	return ms
}

func (e *estimate) ignoresAny() bool { return slices.Contains(e.ignored[:], true) }

// ignoredError is the sampling error of the mean duration, which is exact unless states are taken out of it.
func (e *estimate) ignoredError() (total sampleError) {
	for k := range e.strata {
		if s := &e.strata[k]; s.shared && e.ignoresAny() {
			_, sum := s.ratio(e.ignoredRest)
			total.add(sum, len(e.list))
		}
	}
	return total
}

// quantiles gives the quantiles of the durations, less the ignored states. A span without states loses the
// same share as the donor nearest in duration: the stratum's share would leave the tail in place.
func (e *estimate) quantiles() func(q float64) quantile {
	var donors [kinds][]observation
	squares := float64(len(e.list))
	for k := range e.strata {
		if s := &e.strata[k]; s.shared && e.ignoresAny() {
			donors[k] = slices.SortedStableFunc(slices.Values(s.donors), func(a, b observation) int { return cmp.Compare(a.rest(), b.rest()) })
			squares += float64(s.spans) * max(float64(s.spans)/float64(len(s.donors))-1, 0)
		}
	}
	list := make([]float64, len(e.list))
	for n := range e.list {
		o := &e.list[n]
		ms := o.duration - e.ignoredRest(o)
		if o.weight == 0 && len(donors[o.kind]) > 0 {
			d := nearest(donors[o.kind], o.rest())
			ms = o.duration - o.rest()*e.ignoredRest(d)/max(d.rest(), resolution)
		} else if o.weight == 0 {
			ms = o.duration
		}
		if e.ignored[o.wait] {
			ms -= o.known()
		}
		list[n] = max(ms, 0)
	}
	sorted, limit := slices.Sorted(slices.Values(list)), float64(len(list))*float64(len(list))/squares // Kish's effective size
	return func(q float64) quantile { return quantileOf(list, sorted, limit, q) }
}

// nearest returns the donor whose rest is closest to the given one. The donors must be sorted by rest.
func nearest(donors []observation, rest float64) *observation {
	at, _ := slices.BinarySearchFunc(donors, rest, func(o observation, rest float64) int { return cmp.Compare(o.rest(), rest) })
	if at == len(donors) || at > 0 && rest-donors[at-1].rest() < donors[at].rest()-rest {
		at--
	}
	return &donors[at]
}

func (e *estimate) basis() (b Basis) {
	for k := range e.strata {
		s := &e.strata[k]
		b.Add(Basis{Estimated: s.spans, Sampled: s.sampled})
		if !s.sure() {
			b.Unsure += s.spans
		}
	}
	return b
}
