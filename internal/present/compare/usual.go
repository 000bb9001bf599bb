package compare

import (
	"slices"

	"github.com/underspan/underspan/internal/model/cause"
)

// A verdict's impact includes the time that its cause takes in every span, and a healthy span has
// no verdict. Sums of impacts alone would show that usual time to appear when spans grow slow enough
// to be explained, and to vanish once their operation has a baseline.
//
// A healthy span's verdict would have been about its largest state. So a cause, or a culprit, has
// some share of that time in the states that its chains begin with. The verdicts give the likeliest
// share, since what an impact has beyond its span's excess is usual. The interval allows for any
// share that is the same on both sides.

// unjudged is the time that verdicts on a side's healthy spans would have been about.
type unjudged struct {
	// Both are by state: ms is the mean over all the side's spans, and each the mean over its healthy spans.
	ms, each [cause.States]float64
	errors   [cause.States]sampleError
}

// unjudged estimates that time from the sample. Without bySample, it counts all the healthy time in every state.
func (e *estimate) unjudged(bySample bool) (u unjudged) {
	spans := float64(e.strata[healthy].spans + e.strata[long].spans)
	for _, s := range []*stratum{&e.strata[healthy], &e.strata[long]} {
		for state := range cause.State(cause.States) {
			if s.spans == 0 || e.ignored[state] {
				continue
			}
			share := 1.0
			if bySample {
				var sum sampleError
				share, sum = s.ratio(func(o *observation) float64 {
					if o.states[state] < slices.Max(o.states[:]) {
						return 0
					}
					return float64(o.states[state])
				})
				u.errors[state].add(sum, len(e.list))
			}
			u.ms[state] += share * s.ms / float64(len(e.list))
			u.each[state] += share * s.ms / spans
		}
	}
	return u
}

// usualCost is what the verdicts that name one cause or culprit say of its usual time.
type usualCost struct {
	// impact sums the verdicts' impacts, by the state of each chain's first link.
	impact [cause.States]float64
	usual  float64
}

// addUsualCosts adds to the causes and culprits what they would have cost the healthy spans.
func addUsualCosts(found map[part]means, before, after *estimate) {
	sides := []*estimate{before, after}
	bySample, anyHealthy := true, false
	for _, e := range sides {
		bySample = bySample && e.strata[healthy].sure() && e.strata[long].sure()
		anyHealthy = anyHealthy || e.strata[healthy].spans+e.strata[long].spans > 0
	}
	if !anyHealthy || len(before.list) == 0 || len(after.list) == 0 {
		return
	}
	median := func(e *estimate) float64 { return durations(e.list)[rank(len(e.list), 0.5)] }
	usual := min(median(before), median(after))
	costs := map[part]*usualCost{}
	var all float64
	var verdicts [cause.States]float64
	for _, e := range sides {
		for n := range e.list {
			o := &e.list[n]
			impact := e.impactOf(o)
			if impact <= 0 {
				continue
			}
			all, verdicts[o.wait] = all+1, verdicts[o.wait]+1
			for _, p := range o.blamed() {
				if costs[p] == nil {
					costs[p] = &usualCost{}
				}
				costs[p].impact[o.wait] += impact
				costs[p].usual += max(impact-max(o.duration-usual, 0), 0)
			}
		}
	}
	b, a := before.unjudged(bySample), after.unjudged(bySample)
	for p, cost := range costs {
		m, listed := found[p]
		if !listed {
			continue
		}
		state := slices.Index(cost.impact[:], slices.Max(cost.impact[:]))
		among, share := all, 0.0
		if bySample {
			among = verdicts[state]
		}
		each := min(b.each[state], a.each[state])
		if each == 0 {
			each = max(b.each[state], a.each[state])
		}
		if each > 0 {
			share = min(cost.usual/among/each, 1)
		}
		grown := a.ms[state] - b.ms[state]
		m.add(means{
			before: share * b.ms[state], after: share * a.ms[state],
			below: max(share*grown, (share-1)*grown), above: max(-share*grown, (1-share)*grown),
		}, 1)
		m.addErrors(b.errors[state], a.errors[state])
		found[p] = m
	}
}
