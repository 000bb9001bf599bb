package lane

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// handOff is how soon one goroutine takes up another's work, if a thread is free.
const handOff = 2 * time.Millisecond

// onChannel covers a wait on a channel, which can stand for anything. net/http
// and gRPC wait on one while other goroutines do their I/O; that shows as a send
// as the wait begins and a receive on the same socket as it ends.
func (w *walk) onChannel(left, back record.Sighting, away timeline.Interval, unseen uint8) {
	if away.Clip(w.span).Duration() < handOff/2 {
		return
	}
	// A call parks a few times, for a connection, its answer and its body.
	const parksInACall = 4
	due, inCall := left.Due(), false
	parked := timeline.Interval{From: max(w.span.From, left.Start().Add(-handOff/4)), To: away.From}
	since := parked.From
	for _, call := range w.calls {
		if call.Overlaps(away) { // the park may have been noticed late
			inCall, since = true, max(min(since, call.From), parked.From.Add(-slowHandOff))
		}
	}
	answer, asked := w.exchange(since, parked, timeline.Interval{From: away.To, To: back.End()})
	if due > away.From && due <= back.End() && !inCall {
		if asked {
			return // the timer may have cut a call short
		}
		asleep := timeline.Interval{From: away.From, To: min(due, away.To)}
		if !w.ticks.goOnUntil(due) {
			w.ticks.first = len(w.lane)
		}
		w.ticks.last = timeline.Interval{From: away.From, To: due}
		w.lane = w.lane.add(Piece{Interval: asleep.Clip(w.span), Park: record.ParkSleep, Timeout: true, Doubt: 0.05})
		if unseen == 0 {
			w.runnable(back, timeline.Interval{From: due, To: away.To}, 0.05)
		}
		return
	}
	if w.ticks.goOnUntil(due) {
		defer w.dropTicks(len(w.lane))
	}
	if answer.Record != nil && unseen <= parksInACall {
		ready := max(away.From, min(answer.Start(), away.To))
		w.wait(record.ParkNetwork, timeline.Interval{From: away.From, To: ready}, answer.Socket(), 0.05)
		w.runnable(back, timeline.Interval{From: ready, To: away.To}, 0.08)
		return
	}
	if !inCall && !asked && w.onReadier(back, away, unseen) {
		return
	}
	for _, call := range w.calls {
		w.wait(record.ParkNetwork, call.Clip(away), 0, 0.2)
	}
}

// ticks is a row of waits that a ticker ended.
type ticks struct {
	first int // the position of the first in the lane
	last  timeline.Interval
}

// goOnUntil reports whether a timer is due one period after the last tick.
func (t ticks) goOnUntil(due record.Time) bool {
	return due != 0 && 4*(due.Sub(t.last.To)-t.last.Duration()).Abs() < t.last.Duration()
}

// dropTicks takes back the sleeps of a ticker that only interrupted a longer wait,
// which is at a position in the lane. They go with it if its end is known.
func (w *walk) dropTicks(end int) {
	kept := w.lane[:w.ticks.first]
	for i := w.ticks.first; i < len(w.lane); i++ {
		p := w.lane[i]
		if p.Timeout && (end == len(w.lane) || w.lane[end].Readier.Thread == nil) {
			continue
		} else if p.Timeout {
			p = Piece{Interval: p.Interval, Park: record.ParkLock, Readier: w.lane[end].Readier, Doubt: 0.15}
		}
		kept = append(kept, p)
	}
	w.lane, w.ticks = kept, ticks{}
}

// A goroutine that is handed work waits its turn for up to this long.
const slowHandOff = 25 * time.Millisecond

// exchange finds the answer, just before a goroutine resumed, to a request that
// was sent as it parked. A request that names its trace must name this one, and
// may then have gone out since an earlier moment, or later, or have taken longer to
// be handed back. It also reports whether any request was sent.
func (w *walk) exchange(since record.Time, parked, resumed timeline.Interval) (answer record.Transfer, anyAsked bool) {
	asked := map[record.Object]bool{} // true for this trace's
	var traced bool
	w.transfers(timeline.Interval{From: since, To: min(parked.To.Add(slowHandOff), resumed.From)}, func(t record.Transfer) {
		if socket := w.process.Timeline().Socket(t.Socket()); !t.IsSend() || socket == nil || socket.Serves {
			return
		}
		if trace, _, ok := t.Traceparent(); ok && trace == w.trace {
			asked[t.Socket()], traced = true, true
		} else if (!ok || w.trace == [16]byte{}) && !asked[t.Socket()] && t.End() >= parked.From && t.End() <= parked.To.Add(handOff) {
			asked[t.Socket()] = false
		}
	})
	reach := handOff
	if traced {
		reach = slowHandOff
	}
	w.transfers(timeline.Interval{From: max(parked.To, resumed.From.Add(-reach)), To: resumed.To}, func(t record.Transfer) {
		if ours, ok := asked[t.Socket()]; ok && ours == traced && !t.IsSend() && (answer.Record == nil || t.End() > answer.End()) {
			answer = t
		}
	})
	return answer, len(asked) > 0
}

// transfers visits those of the whole process in an interval.
func (w *walk) transfers(during timeline.Interval, visit func(record.Transfer)) {
	for run := range w.process.Runs(during) {
		thread := w.process.Thread(run.TID())
		if thread == nil {
			continue
		}
		part, list := timeline.Of(run.Record).Clip(during), thread.Transfers()
		for i := list.Search(part.From); i < list.Len() && list.Time(i) < part.To; i++ {
			visit(record.Transfer{Record: list.At(i)})
		}
	}
}
