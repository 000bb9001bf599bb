package golang

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// onChannel covers a wait on channels, which can stand for anything. A caller of net/http or gRPC
// waits on a channel while other goroutines do its I/O. That shows as a send on a socket as the
// wait begins, and a receive on the same socket as it ends.
func (w *walk) onChannel(left, back record.Sighting, away timeline.Interval, unseen uint8) {
	if away.Clip(w.span).Duration() < minChannelWait {
		return
	}
	due, inCall := left.Due(), false
	parking := timeline.Interval{From: max(w.span.From, left.Start().Add(-maxParkDelay)), To: away.From}
	since := parking.From
	for _, call := range w.calls {
		if call.Overlaps(away) { // the park may have been noticed late
			inCall, since = true, max(min(since, call.From), parking.From.Add(-lane.SlowHandOff))
		}
	}
	answer, asked := w.exchange(since, parking, timeline.Interval{From: away.To, To: back.End()})
	if due > away.From && due <= back.End() && !inCall {
		if !asked { // or else the timer may have cut a call short
			w.timedOut(due, back, away, unseen)
		}
		return
	}
	if w.ticks.goOnUntil(due) {
		defer w.dropTicks(len(w.lane))
	}
	if answer.Record != nil && unseen <= maxParksInCall {
		wait := lane.Piece{Interval: away, Park: record.ParkNetwork, Socket: answer.Socket(), Rule: awaitedExchange}
		wait.To = away.Clamp(answer.Start())
		w.waitThenQueue(wait, back, away.To, queuedAfterExchange)
		return
	}
	if !inCall && !asked && w.onReadier(back, away, unseen) {
		return
	}
	for _, call := range w.calls {
		w.wait(record.ParkNetwork, call.Clip(away), awaitedClientSpan)
	}
}

// timedOut covers a wait on channels that a timer among them ended.
func (w *walk) timedOut(due record.Time, back record.Sighting, away timeline.Interval, unseen uint8) {
	if !w.ticks.goOnUntil(due) {
		w.ticks.first = len(w.lane)
	}
	w.ticks.last = timeline.Interval{From: away.From, To: due}
	asleep := timeline.Interval{From: away.From, To: min(due, away.To)}
	w.lane = w.lane.Add(lane.Piece{Interval: asleep.Clip(w.span), Park: record.ParkSleep, Timeout: true, Rule: selectTimedOut})
	if unseen == 0 {
		w.queued(back, timeline.Interval{From: due, To: away.To}, queuedAfterTimeout)
	}
}

// ticks is a series of waits that one ticker ended.
type ticks struct {
	first int // the position in the lane of the first wait
	last  timeline.Interval
}

// goOnUntil reports whether a timer is due one period after the last tick.
func (t ticks) goOnUntil(due record.Time) bool {
	return due != 0 && (due.Sub(t.last.To)-t.last.Duration()).Abs() < rule.Part(tickerJitter, t.last.Duration())
}

// dropTicks takes back the sleeps of a ticker that only interrupted a longer wait. The end of that
// wait is at a position in the lane. If it is known who ended it, the sleeps become waits for that goroutine.
func (w *walk) dropTicks(end int) {
	kept := w.lane[:w.ticks.first]
	for i := w.ticks.first; i < len(w.lane); i++ {
		p := w.lane[i]
		if p.Timeout {
			if end == len(w.lane) || w.lane[end].Readier.Thread == nil {
				continue
			}
			p = lane.Piece{Interval: p.Interval, Park: record.ParkLock, Readier: w.lane[end].Readier, Rule: tickedWhileAwaiting}
		}
		kept = append(kept, p)
	}
	w.lane, w.ticks = kept, ticks{}
}

// exchange finds the answer, read just before a goroutine resumed, to a request that was sent as it
// parked. A request with a traceparent must be of the walk's trace. It may then have been sent from
// since on, and both hand-offs may be slow. exchange also reports whether any request was sent.
func (w *walk) exchange(since record.Time, parking, resuming timeline.Interval) (answer record.Transfer, anyAsked bool) {
	asked := map[record.Object]bool{} // true for a request of the walk's trace
	var traced bool
	for t := range w.process.Transfers(timeline.Interval{From: since, To: min(parking.To.Add(lane.SlowHandOff), resuming.From)}) {
		if socket := w.process.Timeline().Socket(t.Socket()); !t.IsSend() || socket == nil || socket.Serves {
			continue
		}
		if trace, _, ok := t.Traceparent(); ok && trace == w.trace {
			asked[t.Socket()], traced = true, true
		} else if (!ok || w.trace == [16]byte{}) && !asked[t.Socket()] && t.End() >= parking.From && t.End() <= parking.To.Add(lane.HandOff) {
			asked[t.Socket()] = false
		}
	}
	reach := lane.HandOff
	if traced {
		reach = lane.SlowHandOff
	}
	for t := range w.process.Transfers(timeline.Interval{From: max(parking.To, resuming.From.Add(-reach)), To: resuming.To}) {
		if ours, ok := asked[t.Socket()]; ok && ours == traced && !t.IsSend() && (answer.Record == nil || t.End() > answer.End()) {
			answer = t
		}
	}
	return answer, len(asked) > 0
}
