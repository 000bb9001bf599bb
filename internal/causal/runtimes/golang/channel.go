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
	inCall := false
	parking := timeline.Interval{From: max(w.span.From, left.Start().Add(-maxParkDelay)), To: away.From}
	since := parking.From
	for _, call := range w.calls {
		if call.Overlaps(away) { // the park may have been noticed late
			inCall, since = true, max(min(since, call.From), parking.From.Add(-lane.SlowHandOff))
		}
	}
	answer, asked := w.exchange(since, parking, timeline.Interval{From: away.To, To: back.End()})
	due, by := timeoutOf(w.process, left, back.End())
	expired := due > away.From && due <= back.End()
	if expired && !inCall {
		w.timedOut(w.expiredWait(left, due, asked, by), due, back, away, unseen)
		return
	}
	if inCall && left.Awaits().IsForStream() {
		w.onStream(back, away, unseen, expired)
		return
	}
	if w.ticks.goOnUntil(left.Due()) {
		defer w.dropTicks(len(w.lane))
	}
	if answer.Record != nil && unseen <= maxParksInCall && !w.isCallOfAnother(answer) {
		wait := lane.Piece{Interval: away, Park: record.ParkNetwork, Socket: answer.Socket(), TimedOut: expired && due < answer.End(), Rule: awaitedExchange}
		wait.To = away.Clamp(answer.Start())
		w.waitThenQueue(wait, back, away.To, queuedAfterExchange)
		return
	}
	if inCall && unseen <= maxRunsToExit && left.Awaits() == record.AwaitsSignal|record.AwaitsSecondSignal {
		if socket := w.handedToWriter(left, timeline.Interval{From: since, To: parking.To}); socket != 0 {
			w.lane = w.lane.Add(lane.Piece{Interval: away.Clip(w.span), Park: record.ParkNetwork, Socket: socket, TimedOut: expired, Rule: awaitedUnanswered})
			return
		}
	}
	if !inCall && len(asked) == 0 && w.onReadier(left, back, away, unseen) {
		return
	}
	if !inCall && unseen <= maxRunsToExit && w.gaveUpOnRoom(left, back, away) {
		return
	}
	timedOut := expired && unseen <= maxRunsToExit && back.End() >= w.span.To
	w.lane = w.lane.Add(lane.Piece{Interval: away.Clip(w.span), Park: record.ParkChannel, TimedOut: timedOut, Rule: awaitedChannels})
}

// handedToWriter returns the socket on which a goroutine had its request sent, or 0. It woke another as it parked, which sent at once.
func (w *walk) handedToWriter(left record.Sighting, parking timeline.Interval) record.Object {
	list := w.process.Readied()
	first := list.Search(parking.From)
	for i := first; i < min(list.Len(), first+maxSightings) && list.Time(i) <= parking.To.Add(sightingTolerance); i++ {
		woken := sightingAt(list, i)
		if woken.Event() != record.Readied || woken.Readier() != left.Goroutine() {
			continue
		}
		for t := range w.process.Transfers(timeline.Interval{From: woken.End(), To: woken.End().Add(lane.HandOff)}) {
			if s := w.process.Timeline().Socket(t.Socket()); t.IsSend() && s != nil && !s.Serves &&
				lane.Caller(w.process.Thread(t.TID()), t.Record).Task == lane.Task(woken.Goroutine()) {
				return t.Socket()
			}
		}
	}
	return 0
}

// onStream covers a wait for a stream. The answer that ended another's stream says on which connection.
func (w *walk) onStream(back record.Sighting, away timeline.Interval, unseen uint8, expired bool) {
	if unseen > stackGrowths && (!endsParked(back) || !back.Awaits().IsForStream() || back.End() >= w.span.To) {
		// It may have got its stream at any time, and made its call.
		w.lane = w.lane.Add(lane.Piece{Interval: away.Clip(w.span), Park: record.ParkChannel, Rule: awaitedChannels})
		return
	}
	wait := lane.Piece{Interval: away.Clip(w.span), TimedOut: expired, Rule: awaitedStream}
	var last record.Time
	for t := range w.process.Transfers(timeline.Interval{From: away.To.Add(-lane.HandOff), To: back.End()}) {
		if s := w.process.Timeline().Socket(t.Socket()); !expired && !t.IsSend() && s != nil && !s.Serves && t.End() > last {
			wait.Socket, last = t.Socket(), t.End()
		}
	}
	w.lane = w.lane.Add(wait)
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

// dropTicks takes back the timeouts of a ticker that only interrupted a longer wait. The end of that
// wait is at a position in the lane. If it is known who ended it, they become waits for that goroutine.
func (w *walk) dropTicks(end int) {
	instead := lane.Piece{Park: record.ParkChannel, Rule: awaitedChannels}
	if end < len(w.lane) && w.lane[end].Readier.Thread != nil {
		instead = lane.Piece{Park: record.ParkLock, Readier: w.lane[end].Readier, Rule: tickedWhileAwaiting}
	}
	for i := w.ticks.first; i < end; i++ {
		if p := &w.lane[i]; p.Timeout || p.TimedOut {
			instead.Interval = p.Interval
			*p = instead
		}
	}
	w.ticks = ticks{}
}

// exchange finds the answer, read just before a goroutine resumed, to a request that was sent as it
// parked. A request with a traceparent must be of the walk's trace. It may then have been sent from
// since on, and both hand-offs may be slow. exchange also returns the sockets on which
// requests were sent, with true for those of the walk's trace.
func (w *walk) exchange(since record.Time, parking, resuming timeline.Interval) (answer record.Transfer, asked map[record.Object]bool) {
	asked = map[record.Object]bool{}
	var traced bool
	for t := range w.process.Transfers(timeline.Interval{From: since, To: min(parking.To.Add(lane.SlowHandOff), resuming.From)}) {
		socket := w.process.Timeline().Socket(t.Socket())
		if !t.IsSend() || socket == nil || socket.Serves {
			continue
		}
		if trace, _, ok := t.Traceparent(); ok && trace == w.trace {
			asked[t.Socket()], traced = true, true
		} else if (!ok || w.trace == [16]byte{}) && !asked[t.Socket()] && t.End() >= parking.From && t.End() <= parking.To.Add(lane.HandOff) &&
			!followsAnswer(socket, t, parking.To) {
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
	return answer, asked
}

// followsAnswer reports whether a send came after an answer on its socket that was read after a goroutine had parked.
// That answer then let another request have the connection, or one of its streams.
func followsAnswer(socket *timeline.Socket, send record.Transfer, parked record.Time) bool {
	list := socket.Transfers()
	i := list.Search(send.End()) - 1
	return i >= 0 && list.Time(i) > parked && !(record.Transfer{Record: list.At(i)}).IsSend()
}

// isCallOfAnother reports whether one goroutine, other than the one that awaits it, both sent a request and read its answer. A
// database's driver does so on its caller's goroutine, while a client that works for others has one goroutine for each direction.
func (w *walk) isCallOfAnother(answer record.Transfer) bool {
	list := w.process.Timeline().Socket(answer.Socket()).Transfers()
	i := list.Search(answer.End()) - 1
	if i < 0 || !(record.Transfer{Record: list.At(i)}).IsSend() {
		return false
	}
	sender, reader := lane.Caller(w.process.Thread(list.At(i).TID()), list.At(i)), lane.Caller(w.process.Thread(answer.TID()), answer.Record)
	_, _, isTraced := record.Transfer{Record: list.At(i)}.Traceparent()
	return !isTraced && sender.Task != 0 && sender.Is(reader) && sightingsOf(sender).Time(0) < w.span.From
}
