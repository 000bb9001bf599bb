// Package governor keeps the measured cost of watching within a budget, by saying
// which details to do without. It only decides: its caller measures and acts.
//
// Cost runs against a credit, so that a short burst sheds nothing. What is shed
// cannot be measured, so it is restored on trial, and the trials grow rarer for as
// long as they fail.
package governor

import (
	"cmp"
	"time"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Groups is the number of groups of probes.
const Groups = 7

const details = 16

// Sample is what was measured over a stretch of time.
type Sample struct {
	Elapsed time.Duration
	CPUs    int
	// Parts has the groups and the riders, each at its timeline.Detail's index.
	Parts [details]probe.Usage
	// Collector is the CPU time of reading the records and explaining the spans.
	Collector time.Duration
	// Spans is set if any came to be explained.
	Spans bool
}

// lastResort is the multiple of the budget at which every probe is detached.
const lastResort = 20

// The order of shedding. Slow spans keep their join until nothing else is left.
var steps = [...]timeline.Detail{
	timeline.Syscalls, timeline.LiveProbes, timeline.Profiles, timeline.Untraced, timeline.ShortSpans, timeline.GoQueues,
	timeline.Locks, timeline.Memory, timeline.Block, timeline.TCP,
	timeline.Groups,
}

const (
	// creditTime is how much unused budget can be saved up.
	creditTime = 2 * time.Second
	// The profiler keeps this part of the budget however busy the node is, which is when it is
	// wanted. It may spend a minute of the whole budget at once, as on a new program's symbols.
	profilesShare, profilesCreditTime = 0.25, time.Minute
	// A step is given this long to show its effect.
	settle = 250 * time.Millisecond
	// Detail is restored while the cost is under this part of what would shed it.
	room = 0.7
	// A group or a rider with less of the cost than this is not worth shedding.
	worthShedding = 0.1

	// A node that has had no spans for this long, since the start or since the last,
	// has no join to keep, and its last resort is the budget itself.
	firstSpans, nextSpans = 15 * time.Second, 10 * time.Minute

	firstRetry, lastRetry = time.Second, 32 * time.Second
	// What is shed again within this time has failed its trial.
	trial = 5 * time.Second
)

// Governor holds one node to a budget. It is not safe for concurrent use.
type Governor struct {
	budget float64
	pinned timeline.Detail
	now    time.Duration
	// wanted is until when there is a join to keep.
	wanted time.Duration
	states [len(steps)]state
	// The credits are in the node's time, for the budget and for the last resort, and
	// in one CPU's for the syscall probes.
	credit, lastCredit, syscallCredit time.Duration
	profilesCredit                    time.Duration
	window                            window
}

type state struct {
	shed             bool
	changed, backOff time.Duration
	// without is the cost that was first measured with the detail shed.
	without float64
}

// window sums the samples since the last decision.
type window struct {
	elapsed, total time.Duration
	groups         [details]time.Duration
}

// New takes the budget as a share of the node's CPU. With 1, nothing is ever shed.
func New(budget float64) *Governor {
	full := scale(creditTime, budget)
	return &Governor{
		budget: budget, wanted: firstSpans, credit: full, lastCredit: lastResort * full, syscallCredit: full,
		profilesCredit: scale(profilesCreditTime, budget),
	}
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// Pin names the groups that an operator has switched on. They are shed only with
// all the others.
func (g *Governor) Pin(groups timeline.Detail) {
	g.pinned = groups
	for i, s := range steps {
		if g.isPinned(s) {
			g.states[i] = state{}
		}
	}
}

func (g *Governor) isPinned(s timeline.Detail) bool {
	return s != timeline.Groups && g.pinned&s != 0
}

// above is the share of the node beyond which a step is taken.
func (g *Governor) above(step timeline.Detail) float64 {
	if step == timeline.Groups && g.now <= g.wanted {
		return lastResort * g.budget
	}
	return g.budget
}

// Shed returns the details to do without.
func (g *Governor) Shed() (d timeline.Detail) {
	for i, s := range steps {
		if g.states[i].shed {
			d |= s
		}
	}
	return d
}

// Observe takes the next sample.
func (g *Governor) Observe(s Sample) {
	if g.budget >= 1 {
		return
	}
	g.now += s.Elapsed
	if last := len(steps) - 1; s.Spans {
		if g.now > g.wanted && g.states[last].shed {
			g.change(last, false)
			g.lastCredit = scale(creditTime, lastResort*g.budget)
		}
		g.wanted = g.now + nextSpans
	}
	cpus, total := time.Duration(max(1, s.CPUs)), s.Collector
	for i, u := range s.Parts {
		total, g.window.groups[i] = total+u.Time, g.window.groups[i]+u.Time/cpus
	}
	g.window.elapsed, g.window.total = g.window.elapsed+s.Elapsed, g.window.total+total/cpus
	earn := func(credit, spent time.Duration, budget float64) time.Duration {
		return min(scale(creditTime, budget), max(0, credit)+scale(s.Elapsed, budget)-spent)
	}
	g.credit, g.lastCredit = earn(g.credit, total/cpus, g.budget), earn(g.lastCredit, total/cpus, g.above(timeline.Groups))
	// These probes tax processes that are not watched, and on a large node one of
	// those could lose much of its CPU within the budget.
	g.syscallCredit = earn(g.syscallCredit, s.Parts[timeline.Syscalls.Index()].Busiest, g.budget)
	g.profilesCredit = min(scale(profilesCreditTime, g.budget),
		max(0, g.profilesCredit)+scale(s.Elapsed, profilesShare*g.budget)-s.Parts[timeline.Profiles.Index()].Time/cpus)
	if last := len(steps) - 1; g.lastCredit < 0 && !g.states[last].shed && g.states[last].changed > 0 && g.now-g.states[last].changed < trial {
		g.change(last, true) // the other steps have been tried
	} else if g.syscallCredit < 0 && !g.states[0].shed && !g.isPinned(steps[0]) {
		g.change(0, true)
	} else if g.window.elapsed >= settle {
		g.decide(float64(g.window.total) / float64(g.window.elapsed))
		g.window = window{}
	}
}

func (g *Governor) decide(share float64) {
	for i, s := range steps {
		if s == timeline.Profiles && g.states[i].shed && g.profilesCredit >= scale(creditTime, g.budget) {
			g.change(i, false)
			return
		} else if s == timeline.Profiles && g.profilesCredit > 0 {
			continue
		}
		if g.credit > 0 || s == timeline.Groups && g.lastCredit > 0 || g.states[i].shed || g.isPinned(s) || share <= g.above(s) {
			continue
		}
		if s&(timeline.Groups|timeline.Riders) != s || s == timeline.Groups ||
			g.window.groups[s.Index()] > scale(g.window.total, worthShedding) {
			g.change(i, true)
			return
		}
	}
	for i := len(steps) - 1; i >= 0; i-- {
		st := &g.states[i]
		if !st.shed {
			continue
		}
		if steps[i] == timeline.Groups {
			// The probes take turns with a pause that earns the credit back. With none
			// attached, the cost says nothing of the other steps.
			if g.lastCredit >= scale(creditTime, g.above(timeline.Groups)) {
				g.change(i, false)
			}
			return
		}
		st.without = cmp.Or(st.without, share)
		// A lull between two bursts is no room: each trial in one would cost, and fail.
		if g.credit < scale(creditTime, g.budget)/2 {
			return
		}
		// A load that has fallen by far need not sit out a long wait.
		waited := g.now - st.changed
		if due := waited >= st.backOff || waited >= firstRetry && share < st.without/3; due && share < room*g.above(steps[i]) {
			g.change(i, false)
			return
		}
	}
}

func (g *Governor) change(i int, shed bool) {
	st := &g.states[i]
	switch {
	case !shed && steps[i] == timeline.Syscalls:
		if st.backOff > firstRetry {
			g.syscallCredit = 0 // a trial that is likely to fail must end soon
		}
	case !shed:
	case st.backOff != 0 && g.now-st.changed < trial:
		st.backOff = min(lastRetry, 4*st.backOff)
	default:
		st.backOff = firstRetry
	}
	st.shed, st.changed, st.without, g.window = shed, g.now, 0, window{}
}
