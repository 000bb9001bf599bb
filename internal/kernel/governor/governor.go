// Package governor keeps the measured cost of watching within a budget, by saying which details to
// shed. It only decides: its caller measures and acts.
//
// Cost is charged to a credit that refills at the rate of the budget, as in a token bucket, so that
// a short burst sheds nothing. The cost of a shed detail cannot be measured, so the detail is
// restored on trial, and the trials back off for as long as they fail.
package governor

import (
	"cmp"
	"slices"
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
	// Parts has the usage of the probe groups, the profiler, the live probes and the flight recorder,
	// each at its timeline.Detail's index.
	Parts [details]probe.Usage
	// Collector is the CPU time of reading the records and explaining the spans.
	Collector time.Duration
	// Spans is set if any spans arrived to be explained.
	Spans bool
}

// These are the multiples of the budget at which busy threads are thinned, and at which every probe is detached.
// A pause costs every stall on the node its verdict. So on the default budget, lastResort lies above what
// the probes cost a node that does nothing but switch.
const busyThreadsAbove, lastResort = 8, 50

// steps is the order of shedding. Slow spans can still be joined until the last step. ShortSpans has
// its place here only after WantShortSpans; otherwise it goes before all the others.
var steps = [...]timeline.Detail{
	timeline.Syscalls, timeline.LiveProbes, timeline.Profiles, timeline.Untraced, timeline.ShortSpans, timeline.Recorder,
	timeline.GoQueues, timeline.Locks, timeline.Memory, timeline.Block, timeline.TCP,
	timeline.BusyThreads, timeline.Groups,
}

// TimelineSteps are the details of a timeline that are shed short of pauses.
const TimelineSteps = timeline.Every &^ (timeline.OutsideTimeline | timeline.Scheduler | timeline.Sockets)

// shortSpans is the index of its step.
var shortSpans = slices.Index(steps[:], timeline.ShortSpans)

const (
	// creditTime is how much unused budget can be saved up, in time at the budget's rate.
	creditTime = 2 * time.Second
	// The profiler keeps profilesShare of the budget however busy the node is, since that is when
	// profiles are wanted. It may spend profilesCreditTime of the whole budget at once, as it does
	// on a new program's symbols.
	profilesShare, profilesCreditTime = 0.25, time.Minute
	// settleTime is how long a step is given to show its effect.
	settleTime = 250 * time.Millisecond
	// A detail is restored only while the cost is under restoreBelow of the cost that would shed
	// it. The syscall probes and Go's queues need more room: each adds much to every request.
	restoreBelow, restoreCostlyBelow = 0.7, 0.25
	// worthShedding is the least share of the cost for which a group, the profiler, the live
	// probes or the flight recorder are shed.
	worthShedding = 0.1
	// Short spans that nobody wants are shed above shortSpansShare of the budget, since slow spans
	// lose nothing by it. They are restored under quietShare of the budget.
	shortSpansShare, quietShare = 0.1, 0.04

	// A node that has had no spans for firstSpans since the start, or for nextSpans since the last,
	// has no joins to protect. It detaches every probe at the budget itself, not at lastResort.
	firstSpans, nextSpans = 15 * time.Second, 10 * time.Minute

	// Each trial costs CPU time and patches the kernel's code, so those that keep failing become rare.
	firstRetry, lastRetry = time.Second, 10 * time.Minute
	// A restored detail that is shed again within trialTime has failed its trial. One that is only a
	// little too costly takes that long to use up the credit.
	trialTime = time.Minute
	// On a node that is busy enough to shed short spans, the syscall probes stay shed for minSyscallsPause, through any lull.
	minSyscallsPause = 30 * time.Second
	// A pause that is needed again within pauseTrialTime begins at once.
	pauseTrialTime = 5 * time.Second
	// A detail is tried before its back-off ends if the cost has fallen by a factor of loadFall.
	loadFall = 3
)

// Governor holds one node to a budget. It is not safe for concurrent use.
type Governor struct {
	budget float64
	pinned timeline.Detail
	// wantsShortSpans is set if short spans are shed only over the whole budget.
	wantsShortSpans bool
	now             time.Duration
	// expectSpansUntil is the time until which there are joins to protect.
	expectSpansUntil time.Duration
	states           [len(steps)]state
	// credit and lastCredit are for the budget and for the last resort, in time of the whole node.
	// syscallCredit is for the syscall probes, in time of one CPU.
	credit, lastCredit, syscallCredit time.Duration
	profilesCredit, shortSpansCredit  time.Duration
	recorderSavings                   time.Duration
	window                            window
}

type state struct {
	shed bool
	// changed is when the detail was last shed or restored, and backOff how long it stays shed.
	changed, backOff time.Duration
	// without is the cost that was first measured with the detail shed.
	without float64
	// triedAt is the lowest cost at which a trial has begun, since the last one that succeeded.
	triedAt float64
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
		budget: budget, expectSpansUntil: firstSpans, credit: full, lastCredit: lastResort * full, syscallCredit: full,
		profilesCredit: scale(profilesCreditTime, budget), shortSpansCredit: full, recorderSavings: scale(recorderSavingsTime, budget),
	}
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// Pin sets the groups that an operator has switched on. They are shed only at the last resort, with
// all the others. A pinned flight recorder is never shed, and its cost is left out.
func (g *Governor) Pin(groups timeline.Detail) {
	g.pinned = groups
	for i, s := range steps {
		if g.isPinned(s) {
			g.states[i] = state{}
		}
	}
}

// WantShortSpans says that short spans are of use, so that they are kept for as long as the budget allows.
func (g *Governor) WantShortSpans() {
	if !g.wantsShortSpans {
		g.wantsShortSpans, g.states[shortSpans] = true, state{}
	}
}

// isEarly reports whether a step is shed long before the budget is reached.
func (g *Governor) isEarly(s timeline.Detail) bool {
	return s == timeline.ShortSpans && !g.wantsShortSpans
}

func (g *Governor) isPinned(s timeline.Detail) bool {
	return s != timeline.Groups && g.pinned&s != 0
}

// threshold is the share of the node's CPU above which a step is shed.
func (g *Governor) threshold(step timeline.Detail) float64 {
	if step == timeline.Groups && g.now <= g.expectSpansUntil {
		return lastResort * g.budget
	} else if step == timeline.BusyThreads {
		return busyThreadsAbove * g.budget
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
		if g.now > g.expectSpansUntil && g.states[last].shed {
			g.change(last, false)
			g.lastCredit = scale(creditTime, lastResort*g.budget)
		}
		g.expectSpansUntil = g.now + nextSpans
	}
	if g.isPinned(timeline.Recorder) {
		s.Parts[timeline.Recorder.Index()] = probe.Usage{} // so that no verdict is given up for it
	}
	cpus, total := time.Duration(max(1, s.CPUs)), s.Collector
	for i, u := range s.Parts {
		total, g.window.groups[i] = total+u.Time, g.window.groups[i]+u.Time/cpus
	}
	g.window.elapsed, g.window.total = g.window.elapsed+s.Elapsed, g.window.total+total/cpus
	outside := s.Parts[timeline.Profiles.Index()].Time + s.Parts[timeline.LiveProbes.Index()].Time
	total -= cpus * g.payForRecorder(s.Elapsed, total/cpus, s.Parts[timeline.Recorder.Index()].Time/cpus)
	earn := func(credit, spent time.Duration, budget float64) time.Duration {
		return min(scale(creditTime, budget), max(0, credit)+scale(s.Elapsed, budget)-spent)
	}
	g.credit, g.lastCredit = earn(g.credit, total/cpus, g.budget), earn(g.lastCredit, total/cpus, g.threshold(timeline.Groups))
	// The syscall probes also slow processes that are not watched. On a large node, one such
	// process could lose much of its CPU within the node's budget, so the busiest CPU is held to
	// the budget too.
	// With them, every request is recorded in full, so they also go once the timeline costs half of the budget.
	syscalls := s.Parts[timeline.Syscalls.Index()].Busiest
	if syscalls > 0 && !g.wantsShortSpans && g.states[shortSpans].shed {
		syscalls = max(syscalls, 2*(total-outside)/cpus)
	}
	g.syscallCredit = earn(g.syscallCredit, syscalls, g.budget)
	g.profilesCredit = min(scale(profilesCreditTime, g.budget),
		max(0, g.profilesCredit)+scale(s.Elapsed, profilesShare*g.budget)-s.Parts[timeline.Profiles.Index()].Time/cpus)
	// This credit is as large as the budget's, so that a burst does not use it up either.
	g.shortSpansCredit = min(scale(creditTime, g.budget), max(0, g.shortSpansCredit)+scale(s.Elapsed, shortSpansShare*g.budget)-total/cpus)
	if g.shortSpansCredit < 0 && !g.states[shortSpans].shed && !g.wantsShortSpans {
		g.change(shortSpans, true)
	}
	if last := len(steps) - 1; g.lastCredit < 0 && !g.states[last].shed && g.states[last].changed > 0 && g.now-g.states[last].changed < pauseTrialTime {
		g.change(last, true) // a failed trial of the last resort: the other steps have been tried
	} else if g.syscallCredit < 0 && !g.states[0].shed && !g.isPinned(steps[0]) {
		g.change(0, true)
	} else if g.window.elapsed >= settleTime {
		g.decide(float64(g.window.total) / float64(g.window.elapsed))
		g.window = window{}
	}
}

func (g *Governor) decide(share float64) {
	for i, s := range steps {
		if s == timeline.Profiles && g.states[i].shed && g.profilesCredit >= scale(creditTime, g.budget) {
			g.change(i, false)
			return
		} else if s == timeline.Profiles && g.profilesCredit > 0 || s == timeline.Recorder && g.recorderSavings > 0 {
			continue
		}
		if g.credit > 0 || s == timeline.Groups && g.lastCredit > 0 || g.states[i].shed || g.isPinned(s) || share <= g.threshold(s) {
			continue
		}
		if s&(timeline.Groups|timeline.OutsideTimeline) != s || s == timeline.Groups ||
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
			// At the last resort, the probes alternate with pauses that earn the credit back. With
			// no probe attached, the cost says nothing about the other steps.
			if g.lastCredit >= scale(creditTime, g.threshold(timeline.Groups)) {
				g.change(i, false)
			}
			return
		}
		st.without = cmp.Or(st.without, share)
		// Wait for half of the credit: a trial in a lull between two bursts would cost, and fail.
		credit, below := g.credit, restoreBelow*g.budget
		if g.isEarly(steps[i]) {
			credit, below = g.shortSpansCredit, quietShare*g.budget
		} else if steps[i]&(timeline.Syscalls|timeline.GoQueues) != 0 {
			below = restoreCostlyBelow * g.budget
		} else if steps[i] == timeline.BusyThreads { // a node that is still over its budget may have that detail back
			credit, below = g.lastCredit, g.threshold(steps[i])/loadFall
		}
		if steps[i] == timeline.Syscalls && g.isEarly(timeline.ShortSpans) && g.states[shortSpans].shed && g.now-st.changed < minSyscallsPause {
			continue
		}
		if credit >= scale(creditTime, g.budget)/2 && share < below && st.isDue(g.now, share) && !g.awaitsSavings(i, share) {
			st.triedAt = min(share, cmp.Or(st.triedAt, share))
			g.change(i, false)
			return
		}
	}
}

// isDue reports whether a shed detail has waited out its back-off, or the cost has fallen far below
// any at which the detail did not fit.
func (st *state) isDue(now time.Duration, share float64) bool {
	waited := now - st.changed
	return waited >= st.backOff || waited >= firstRetry && share < min(st.without, cmp.Or(st.triedAt, st.without))/loadFall
}

func (g *Governor) change(i int, shed bool) {
	st := &g.states[i]
	switch {
	case !shed && steps[i] == timeline.Syscalls:
		if st.backOff > firstRetry {
			g.syscallCredit = 0 // a trial that is likely to fail must end soon
		}
	case !shed:
	case st.backOff != 0 && g.now-st.changed < trialTime:
		st.backOff = min(lastRetry, 4*st.backOff)
	default:
		st.backOff, st.triedAt = firstRetry, 0
	}
	st.shed, st.changed, st.without, g.window = shed, g.now, 0, window{}
}
