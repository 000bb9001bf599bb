package join

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
)

// considerGoroutines weighs those that may have run at both ends of the span. The
// ones that read and write for all requests are about at most moments, and so
// count for little; one that lived just as long as the span counts for much.
func (f *fit) considerGoroutines() {
	var room [8]lane.Actor
	for i, a := range append(append(room[:0], f.atStart...), f.atEnd...) {
		if slices.ContainsFunc(f.candidates, func(c candidate) bool { return c.Is(a) }) {
			continue
		}
		life := lane.LifeOf(a, f.during)
		atStart, atEnd := i < len(f.atStart), life.Overdue || slices.ContainsFunc(f.atEnd, a.Is)
		if life.Asleep || life.Loops || !atStart && !life.NearStart && !life.Unseen || !atEnd && !life.NearEnd {
			if life.Died && !atStart && life.Sightings == 0 && life.Born {
				f.handOver += 4 * handedOver // it exited with the span, and was never seen before
			}
			continue
		}
		c := candidate{Actor: a, odds: 4 / float64(4+life.Sightings), absence: life.Absence, evidence: f.evidenceFor(a)}
		if !atEnd || !atStart && (!life.Unseen || !life.NearStart) {
			c.odds /= 10
		} else if !atStart {
			c.odds *= 2 // its timer woke it just then
		}
		for _, fits := range []bool{life.Born, life.Died || life.Overdue} {
			if fits && f.span.Kind == Server {
				c.odds *= 6
			} else if fits {
				c.odds *= 2 // it may as well be one that the span started and awaited
			}
		}
		if life.Listens && life.Born && (life.InVain || c.inbound == 0 && f.span.Kind != Internal) {
			continue // net/http starts one beside each handler, to notice the client leave
		}
		if life.Absence == record.ParkLock && f.span.Kind == Client {
			c.odds /= 20 // more likely it waits for the goroutine that calls
		}
		if life.Woke {
			c.odds *= 10
		}
		f.candidates = append(f.candidates, c)
	}
	// The span's own goroutine may have gone unseen. That is likelier if nothing
	// else was about than if one of several was taken for it.
	f.handOver += handedOver / 20 * float64(len(f.atStart)+len(f.atEnd))
	if !f.seesQueues {
		f.handOver += 2 * handedOver
	}
}

// takeAlike settles a span whose candidates cannot be told apart, but were all
// away for the same reason: a burst of handlers that all sleep, say. Which of them
// ran the span makes no difference to its verdict.
func (b *Batch) takeAlike(i int) {
	m := &b.Matches[i]
	calls := slices.ContainsFunc(b.descendants(i), func(j int) bool { return b.Spans[j].Kind == Client }) || b.Spans[i].Kind == Client
	var odds [record.ParkDead + 1]float64
	var best [len(odds)]candidate
	total := handedOver / 2
	for _, c := range m.rivals {
		// Where calls are traced, they show which spans waited for the network.
		calling := c.absence == record.ParkChannel || c.absence == record.ParkNetwork
		if calls && !calling || !calls && calling && b.family.hasCalls {
			c.odds /= 50
		}
		if total += c.odds; int(c.absence) < len(odds) {
			if odds[c.absence] += c.odds; c.odds > best[c.absence].odds {
				best[c.absence] = c
			}
		}
	}
	for _, park := range []record.Park{record.ParkSleep, record.ParkChannel, record.ParkNetwork, record.ParkLock, record.ParkRunnable} {
		if share := odds[park] / total; share >= convincing {
			m.take(best[park], 0.95*share, 0)
			m.Alike = best[park].odds/total < convincing
		}
	}
}
