// Package judge names the chain of causes that explains most of a span's excess
// over its baseline, and says how sure that is.
package judge

import (
	"math"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

// Verdict is the answer for one span.
type Verdict struct {
	// Chain runs from the span's own wait to the root cause. It is empty if the root cause is unknown.
	Chain      []follow.Link
	Impact     time.Duration
	Confidence float64
	Summary    string
}

// Root is the last link. Its cause is unknown if the chain is empty.
func (v *Verdict) Root() follow.Link {
	if len(v.Chain) == 0 {
		return follow.Link{}
	}
	return v.Chain[len(v.Chain)-1]
}

// Culprit is the last culprit on the chain. If it has no trace of its own, but was working
// for a culprit further up the chain, it takes that one's trace.
func (v *Verdict) Culprit() (culprit follow.Culprit) {
	for _, link := range v.Chain {
		if link.Culprit == (follow.Culprit{}) {
			continue
		}
		above := culprit.Trace
		culprit = link.Culprit
		if culprit.Trace == [16]byte{} && !link.Cause.State().HasRivals() {
			culprit.Trace = above
		}
	}
	return culprit
}

// Calibrated is the confidence that users see. The doubts of the rules add up to far more than the share of verdicts
// that prove not to be right, so those of a verdict that names a cause are scaled.
func (v *Verdict) Calibrated() float64 {
	if len(v.Chain) == 0 {
		return v.Confidence
	}
	return min(maxConfidence, round(1-doubtScale*(1-v.Confidence)))
}

// TimedOut reports whether a wait on the chain was ended by its own timeout.
func (v *Verdict) TimedOut() bool {
	return slices.ContainsFunc(v.Chain, func(l follow.Link) bool { return l.TimedOut })
}

func everything(*follow.Step) bool { return true }

// Breakdown sorts a span's time by its deepest known cause.
func Breakdown(p *follow.Path) baseline.Breakdown {
	b := baseline.Breakdown{Duration: p.Account.Latency()}
	b.Own[cause.Unknown] = b.Duration
	for _, g := range p.Group(everything) {
		b.Own[cause.Unknown] -= g.Self
		*shareOf(&b, &g) += g.Self
	}
	return b
}

func shareOf(b *baseline.Breakdown, g *follow.Group) *time.Duration {
	if g.Depth == 0 {
		return &b.Own[g.Cause]
	}
	return &b.Others[g.Cause]
}

// scale weighs groups by the part of their time that is out of the ordinary.
type scale struct {
	span, usual *baseline.Breakdown
}

func (s scale) weigh(g *follow.Group) time.Duration {
	total := *shareOf(s.span, g)
	if s.usual == nil || total <= 0 {
		return g.Self
	}
	return time.Duration(float64(g.Self) * max(0, 1-float64(*shareOf(s.usual, g))/float64(total)))
}

// Judge gives the verdict on a span, from its path and that path's [Breakdown].
// usual is its operation's baseline, or nil.
func Judge(p *follow.Path, span, usual *baseline.Breakdown) Verdict {
	v := Weigh(p, span, usual)
	v.Summary = Summarize(p.Account, &v)
	return v
}

// Weigh is [Judge] without the summary.
func Weigh(p *follow.Path, span, usual *baseline.Breakdown) Verdict {
	s, a := scale{span, usual}, p.Account
	if usual != nil && span.Duration-usual.Duration < rule.Part(minExcessShare, usual.Duration) {
		s.usual = nil
	}
	groups := p.Group(everything)
	// Each group's weight goes to its first link.
	var weights [cause.Causes]time.Duration
	var at [cause.Causes]int
	for i := range groups {
		first := firstLink(groups, i)
		weights[groups[first].Cause] += s.weigh(&groups[i])
		at[groups[first].Cause] = first
	}
	unexplained := span.Own[cause.Unknown]
	first, second := twoLargest(p, &weights, 0)
	v := Verdict{Impact: unexplained}
	if weights[first] > 0 {
		rest := s.weigh(&follow.Group{Self: unexplained})
		v.Confidence = (1 - groups[at[first]].Doubt()) * leadFactor(weights[first], weights[second]) * unexplainedFactor(weights[first], rest) * samplingFactor(a, first, second)
	}
	v.Confidence = round(v.Confidence)
	if v.Confidence >= MinConfidence {
		v.descend(p, groups, at[first], s)
	}
	return v
}

// round keeps two decimals.
func round(confidence float64) float64 {
	const hundredths = 100
	return math.Round(confidence*hundredths) / hundredths
}

func firstLink(groups []follow.Group, i int) int {
	for groups[i].Parent >= 0 {
		i = groups[i].Parent
	}
	return i
}

// descend finds the root under a first link. That is the cause with the most weight over all paths
// to it, and the chain is the heaviest of those paths. If that root is unsure, the chain ends at the first link.
func (v *Verdict) descend(p *follow.Path, groups []follow.Group, first int, s scale) {
	var weights, times [cause.Causes]time.Duration
	var heaviest [cause.Causes]int
	var whole time.Duration
	for i := first; i < len(groups); i++ {
		if g := &groups[i]; firstLink(groups, i) == first {
			weight := s.weigh(g)
			whole += weight
			if i == first || 2*g.Idle > g.Self { // a chain may lead through an idle helper, but does not end there
				continue
			}
			if weights[g.Cause] == 0 || weight > s.weigh(&groups[heaviest[g.Cause]]) {
				heaviest[g.Cause] = i
			}
			weights[g.Cause], times[g.Cause] = weights[g.Cause]+weight, times[g.Cause]+g.Self
		}
	}
	last := first
	v.Impact = groups[first].Time
	root, second := twoLargest(p, &weights, 1)
	if own := s.weigh(&groups[first]); weights[root] > own && float64(weights[root]+tied(root, second, &weights)) >= minRootShare*float64(whole) {
		sure := (1 - groups[heaviest[root]].Doubt()) / (1 - groups[first].Doubt())
		if deeper := round(v.Confidence * min(1, sure) * leadFactor(weights[root], max(own, weights[second]))); deeper >= MinConfidence {
			last, v.Impact, v.Confidence = heaviest[root], times[root], deeper
		}
	}
	// The work between many calls counts in choosing the cause, but is no time on the network.
	if why := groups[first].Cause; why == cause.NetRoundTrips || why == cause.NetPeer {
		v.Impact = min(v.Impact, p.Account.States[cause.Network])
	}
	for i := last; i >= 0; i = groups[i].Parent {
		v.Chain = append(v.Chain, p.Describe(i))
	}
	slices.Reverse(v.Chain)
}

// tied is the weight by which the second cause exceeds the first, where minNeighbourShare has swapped them.
func tied(first, second cause.Cause, weights *[cause.Causes]time.Duration) time.Duration {
	return max(0, weights[second]-weights[first])
}

// twoLargest returns the two causes with the most weight. depth is 0 for the span's own time, and 1 for that of the actors it awaited.
func twoLargest(p *follow.Path, weights *[cause.Causes]time.Duration, depth int) (first, second cause.Cause) {
	first, second = heaviestTwo(weights)
	if first != cause.CPUUser && first != cause.CPUSyscall && mergeStorm(p, weights, depth) {
		first, second = heaviestTwo(weights)
	}
	if first != cause.CPUUser || second != cause.CPUContention && second != cause.CPUThrottled {
		return first, second
	}
	var fromOutside time.Duration
	for i := range p.Steps {
		if s := &p.Steps[i]; min(s.Depth, 1) == depth && (s.Cause == cause.CPUThrottled || s.Cause == cause.CPUContention && isOutside(s)) {
			fromOutside += s.Time
		}
	}
	if min(fromOutside, weights[second]) >= rule.Part(minNeighbourShare, weights[first]) {
		return second, first
	}
	return first, second
}

func heaviestTwo(weights *[cause.Causes]time.Duration) (first, second cause.Cause) {
	for c, d := range weights {
		if d > weights[first] {
			first, second = cause.Cause(c), first
		} else if d > weights[second] {
			second = cause.Cause(c)
		}
	}
	return first, second
}

// mergeStorm gives the weights of user time and system time to the larger of them, if both may be one storm of
// syscalls that were not counted. Otherwise a smaller cause would win only because the storm's time is split in two.
func mergeStorm(p *follow.Path, weights *[cause.Causes]time.Duration, depth int) bool {
	larger, smaller := &weights[cause.CPUUser], &weights[cause.CPUSyscall]
	if *smaller > *larger {
		larger, smaller = smaller, larger
	}
	for i := 0; i < len(p.Steps) && *smaller > 0; i++ {
		if s := &p.Steps[i]; min(s.Depth, 1) == depth && s.MayBeStorm() {
			*larger, *smaller = *larger+*smaller, 0
			return true
		}
	}
	return false
}

// isOutside reports whether a wait for a CPU was not for a thread of the same process.
func isOutside(s *follow.Step) bool {
	return s.Wait.Record == nil || s.Culprit == record.Party{} || s.Culprit.PID != s.Wait.PID()
}

// leadFactor lowers the confidence in a cause that is not much larger than the next.
func leadFactor(first, second time.Duration) float64 {
	return min(1, max(tieConfidence, tieConfidence+tieConfidence*float64(first-second)/float64(first)))
}

// unexplainedFactor lowers the confidence in a cause for the time that has none, which may all belong to another cause.
func unexplainedFactor(first, unexplained time.Duration) float64 {
	ratio := float64(unexplained) / float64(first)
	if ratio >= 1 {
		return outweighedConfidence / ratio
	}
	return 1 - unexplainedPenalty*ratio*ratio
}

// samplingFactor lowers the confidence in a cause whose time on the CPU was sampled by only a few ticks. Time
// in faults and in the gc is always sampled. System time is sampled while the syscall probes are off.
func samplingFactor(a *account.Account, first, second cause.Cause) float64 {
	sampled := first == cause.MemoryFault && a.States[cause.Memory] < a.States[cause.System] ||
		first == cause.RuntimeGC && a.GCTicks > 0 ||
		!a.Timed && a.Causes[first] > 0 && (first == cause.CPUUser || first == cause.CPUSyscall)
	if !sampled {
		return 1
	}
	if second == cause.CPUSyscall && !a.Timed {
		return uncountedConfidence - uncountedTickPenalty/float64(1+a.Ticks)
	}
	return 1 - fewTicksPenalty/float64(1+a.Ticks)
}
