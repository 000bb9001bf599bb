package golang

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// parked covers the time between a goroutine's leaving a thread and its next arrival on one.
func (w *walk) parked(left, back record.Sighting, away timeline.Interval) {
	// If it began the span while it seemed away, it ran unseen, and may have parked for another reason.
	if !away.Overlaps(w.span) || away.From < w.span.From.Add(-sightingTolerance) && away.To > w.span.From.Add(sightingTolerance) {
		return
	}
	if back.Late() { // only a sleep is known to have lasted
		if left.Park() == record.ParkSleep && left.Due() != 0 {
			w.wait(record.ParkSleep, timeline.Interval{From: away.From, To: away.Clamp(left.Due())}, sleptUntilDue)
		}
		return
	}
	unseen := unseenRuns(left, back)
	sameReason := unseen == 0 || back.Park() == left.Park() || back.Park() == record.ParkDead && unseen <= maxRunsToExit
	switch park := left.Park(); {
	case park == record.ParkSleep:
		w.slept(left, back, away, unseen)
	case park == record.ParkChannel:
		w.onChannel(left, back, away, unseen)
	case park == record.ParkLock && sameReason:
		if !w.onReadier(left, back, away, unseen) {
			w.lane = w.lane.Add(lane.Piece{Interval: away.Clip(w.span), Park: park, OnMutex: true, Rule: parkedToArrival})
		}
	case park == record.ParkGC && sameReason:
		w.wait(park, away, parkedToArrival)
	case unseen > stackGrowths:
	case park == record.ParkNetwork:
		w.onPoller(left, back, away)
	case park == record.ParkRunnable && unseen == 0:
		w.queued(back, away, preempted)
	}
}

func (w *walk) slept(left, back record.Sighting, away timeline.Interval, unseen uint8) {
	due := left.Due()
	if due == 0 {
		if unseen == 0 {
			w.wait(record.ParkSleep, away, sleptWithoutDue)
		}
		return
	}
	due = away.Clamp(due)
	w.wait(record.ParkSleep, timeline.Interval{From: away.From, To: due}, sleptUntilDue)
	sameSleep := back.Event() == record.Arrived && back.Park() == record.ParkSleep && back.Due() == left.Due()
	if unseen == 0 || unseen == stackGrowths && sameSleep || away.To.Sub(due) < lane.HandOff {
		w.queued(back, timeline.Interval{From: due, To: away.To}, queuedAfterSleep)
	}
}

// onPoller covers a wait in Go's network poller. The read that the goroutine makes on its
// return says when the socket became ready.
func (w *walk) onPoller(left, back record.Sighting, away timeline.Interval) {
	wait := lane.Piece{Interval: away, Park: record.ParkNetwork, Socket: left.Socket(), Sending: left.Sending(), Rule: awaitedSocket}
	if thread := w.process.Thread(back.TID()); thread != nil {
		transfers := thread.Transfers()
		if i := transfers.Search(back.End()); i < transfers.Len() {
			t := record.Transfer{Record: transfers.At(i)}
			if !t.IsSend() && (t.Socket() == wait.Socket || wait.Socket == 0 && back.Prompt() && t.End().Sub(back.End()) < maxRetryDelay) {
				wait.Socket, wait.To = t.Socket(), away.Clamp(t.Start())
			}
		}
	}
	if wait.Socket == 0 {
		if !w.process.Timeline().Lacks(timeline.Sockets, away) {
			return // it was a pipe or a terminal
		}
		wait.Rule = awaitedPoller
	}
	w.waitThenQueue(wait, back, away.To, queuedAfterRead)
}

// queued covers time in Go's run queues. Where the thread that then took the goroutine up was
// itself kept from the CPU, that is the deeper reason.
func (w *walk) queued(back record.Sighting, during timeline.Interval, by *rule.Rule) {
	during = during.Clip(w.span)
	park := record.ParkRunnable
	if during.Duration() >= minGCDelay && isMostlyInGC(w.process, during) {
		park = record.ParkGC
	}
	if thread := w.process.Thread(back.TID()); thread != nil && during.Duration() > 0 {
		for p := range lane.PiecesOf(thread, during) {
			if p.IsSum() && 2*p.Slice.TimeOnCPU() < p.Slice.Duration() { // it is not known what kept the thread away just then
				w.wait(park, timeline.Interval{From: during.From, To: p.From}, by)
				during.From = p.To
			}
			if p.Slice.Type() != record.TypeWait {
				continue
			}
			if wait := (record.Wait{Record: p.Slice}); !wait.Is(record.Throttled | record.Stopped) {
				p.From = max(p.From, wait.Runnable())
			}
			w.wait(park, timeline.Interval{From: during.From, To: min(p.From, p.To)}, by)
			p.Rule = by
			w.lane = w.lane.Add(p)
		}
	}
	w.wait(park, during, by)
}

// isMostlyInGC reports whether most scheduler ticks of an interval found a process collecting garbage.
func isMostlyInGC(p *timeline.Process, during timeline.Interval) bool {
	var lead int
	for run := range p.Runs(during) {
		if run.InGC() {
			lead++
		} else if run.EndsAtTick() {
			lead--
		}
	}
	return lead > 0
}
