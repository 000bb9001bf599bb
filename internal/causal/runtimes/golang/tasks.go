package golang

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxSightings bounds the sightings that one search goes through.
const maxSightings = 512

// goroutines is Go's [runtimes.Tasks].
type goroutines struct{}

func (goroutines) Noun() string { return "goroutine" }

// Unplaced gives the goroutines that came and went between two looks, in a stretch that holds the moment.
func (goroutines) Unplaced(list []lane.Actor, p *timeline.Process, at record.Time) []lane.Actor {
	longest := [...]time.Duration{timeline.BriefPass, maxPass}
	for n, passes := range p.Passes() {
		first := passes.Search(at)
		for i := first; i < min(passes.Len(), first+maxSightings) && passes.Time(i) <= at.Add(longest[n]); i++ {
			if s := sightingAt(passes, i); s.Start() <= at && p.Thread(s.TID()) != nil {
				list = append(list, actor(p.Thread(s.TID()), s.Goroutine()))
			}
		}
	}
	return list
}

// Main is goroutine 1.
func (goroutines) Main(mainThread *timeline.Thread) lane.Actor { return actor(mainThread, 1) }

// AreRunBy leaves out the runtime's monitor thread, sysmon.
func (goroutines) AreRunBy(thread *timeline.Thread) bool { return thread.Sightings().Len() > 0 }

// Offer weighs each goroutine by how its life fits the span. One that reads and writes for all
// requests runs at most moments, and so counts for little. One that lived just as long as the span counts for much.
func (goroutines) Offer(span *runtimes.Span, atStart, atEnd []lane.Actor, to runtimes.Candidates) (missed float64) {
	for i := range len(atStart) + len(atEnd) {
		var a lane.Actor
		ranAtStart := i < len(atStart)
		if ranAtStart {
			a = atStart[i]
		} else {
			a = atEnd[i-len(atStart)]
		}
		if to.Has(a) {
			continue
		}
		life := lifeOf(a, span.Interval)
		ranAtEnd := life.overdue || slices.ContainsFunc(atEnd, a.Is)
		if life.asleep || life.resumesSelect || !ranAtStart && !life.nearStart && !life.ranUnseen || !ranAtEnd && !life.nearEnd {
			if life.died && !ranAtStart && life.sightings == 0 && life.born {
				missed += missedExitOdds
			} else if life.foundLate && ranAtEnd && !life.asleep && !life.resumesSelect {
				missed += life.odds(span, true, true)
			}
			continue
		}
		// net/http starts a goroutine beside each handler, which reads the socket to notice the client leave.
		mayWatchClient := life.listens && life.born
		if !mayWatchClient || !life.readNothing {
			to.Add(runtimes.Candidate{
				Actor: a, Odds: life.odds(span, ranAtStart, ranAtEnd), Absence: life.absence,
				NeedsRequest: mayWatchClient && (span.IsServer || span.IsClient),
			})
		}
	}
	missed += missedOddsPerCandidate * float64(len(atStart)+len(atEnd))
	if span.Missing&timeline.GoQueues != 0 {
		missed += missedOddsWithoutQueues
	}
	return missed
}

func (l *life) odds(span *runtimes.Span, ranAtStart, ranAtEnd bool) float64 {
	odds := usualSightings / float64(usualSightings+l.sightings)
	if !ranAtEnd || !ranAtStart && (!l.ranUnseen || !l.nearStart) {
		odds *= nearMissOdds
	} else if !ranAtStart {
		odds *= wokeAtStartOdds
	}
	for _, fits := range [...]bool{l.born, l.died || l.overdue} {
		if fits && span.IsServer {
			odds *= handlerLifeOdds
		} else if fits {
			odds *= innerLifeOdds
		}
	}
	if l.absence == record.ParkLock && span.IsClient {
		odds *= lockedCallerOdds
	}
	if l.woke {
		odds *= wokeAtEndOdds
	}
	return odds
}
