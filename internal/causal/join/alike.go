package join

import (
	"slices"

	"github.com/underspan/underspan/internal/model/record"
)

// decideByRelatives chooses for each undecided span of a trace the candidate that its parent or child has,
// or else one of several that waited alike. trace lists the spans' positions in order.
func (b *Batch) decideByRelatives(trace []int) {
	if !slices.ContainsFunc(trace, func(i int) bool { return b.Matches[i].undecided != nil }) {
		return
	}
	// Children end first, so they come first in a batch: one pass goes up the tree, and one down.
	for _, i := range trace {
		if parent := b.Parent(i); parent >= 0 {
			b.Matches[parent].takeActorOf(&b.Matches[i])
		}
	}
	for _, i := range slices.Backward(trace) {
		if parent := b.Parent(i); parent >= 0 {
			b.Matches[i].takeActorOf(&b.Matches[parent])
		}
	}
	for _, i := range trace {
		if b.Matches[i].undecided != nil {
			b.takeAlike(i)
		}
	}
}

func (m *Match) takeActorOf(relative *Match) {
	if relative.Method <= ByProcess {
		return
	}
	if i := slices.IndexFunc(m.undecided, func(c candidate) bool { return c.Is(relative.Actor) && !c.isSummed }); i >= 0 {
		m.take(m.undecided[i], relativeConfidence*relative.Confidence, relative.slack)
	}
}

// takeAlike joins a span whose candidates cannot be told apart, but were nearly all off their threads
// for the same reason: a burst of handlers that all sleep, say. Which of them ran the span makes no
// difference to its verdict.
func (b *Batch) takeAlike(i int) {
	m := &b.Matches[i]
	calls := slices.ContainsFunc(b.descendants(i), func(j int) bool { return b.Spans[j].Kind == Client }) || b.Spans[i].Kind == Client
	var odds [record.ParkDead + 1]float64
	var best [len(odds)]candidate
	total := alikeMissedOdds
	for _, c := range m.undecided {
		// Where calls are traced, the client spans show which requests waited for the network.
		calling := c.absence == record.ParkChannel || c.absence == record.ParkNetwork
		if calls && !calling || !calls && calling && b.tracesCalls() {
			c.odds *= callMismatchOdds
		}
		total += c.odds
		if int(c.absence) >= len(odds) {
			continue
		}
		odds[c.absence] += c.odds
		if c.odds > best[c.absence].odds {
			best[c.absence] = c
		}
	}
	for _, park := range []record.Park{record.ParkSleep, record.ParkChannel, record.ParkNetwork, record.ParkLock, record.ParkRunnable} {
		if share := odds[park] / total; share >= minShareOfOdds {
			m.take(best[park], alikeConfidence*share, 0)
			m.Alike = best[park].odds/total < minShareOfOdds
		}
	}
}
