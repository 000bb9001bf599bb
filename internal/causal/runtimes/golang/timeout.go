package golang

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// timeoutOf returns when a wait on channels would end by itself, or 0: at the first timer among
// them, or at the deadline of a context among them. The rule says which. The goroutine was next seen at back.
func timeoutOf(p *timeline.Process, left record.Sighting, back record.Time) (record.Time, *rule.Rule) {
	if left.Awaits()&record.AwaitsSignal != 0 {
		// The probes find a deadline as the wait begins or, in a busy process, as the deadline nears.
		list := p.Readied()
		first, end := list.Search(left.Start()), list.Search(back+1)
		for i := first; i < end; i++ {
			if i == first+maxSightings {
				i = max(i, end-maxSightings)
			}
			s := sightingAt(list, i)
			if s.Event() == record.Expires && s.Goroutine() == left.Goroutine() && s.Switches() == left.Switches() && (left.Due() == 0 || s.Due() < left.Due()) {
				return s.Due(), deadlinePassed
			}
		}
	}
	return left.Due(), selectTimedOut
}

// isPause reports whether a goroutine waited only for time to pass: on timers, and on at most one signal, which
// is taken for a context's. A second signal is what it was waiting for, as in x/sync's semaphore or a gRPC call.
func isPause(left record.Sighting) bool {
	return left.Awaits()&^(record.AwaitsTimer|record.AwaitsSignal) == 0
}

// expiredWait returns what a wait on channels was for, given that its timeout ended it at due. The piece has no
// interval yet. asked are the sockets on which requests were sent as the wait began.
func (w *walk) expiredWait(left record.Sighting, due record.Time, asked map[record.Object]bool, by *rule.Rule) lane.Piece {
	switch {
	case left.Awaits()&record.AwaitsRoom != 0:
		if holder := w.nextTaker(left, due); holder.Thread != nil {
			return lane.Piece{Park: record.ParkLock, TimedOut: true, Readier: holder, Rule: awaitedNextTaker}
		}
		if holder := w.onlyOther(left, due); holder.Thread != nil {
			return lane.Piece{Park: record.ParkLock, TimedOut: true, Readier: holder, Rule: awaitedOnlyOther}
		}
		return lane.Piece{Park: record.ParkLock, TimedOut: true, Rule: by}
	case isPause(left) && !w.mayHaveCutCallShort(left, due, asked):
		return lane.Piece{Park: record.ParkSleep, Timeout: true, Rule: by}
	default:
		return lane.Piece{Park: record.ParkChannel, TimedOut: true, Rule: by}
	}
}

// mayHaveCutCallShort reports whether what looks like a pause may have been the wait for a call that another goroutine
// made. In a busy process, other requests send theirs as any goroutine parks, so a request counts only
// if it is of the walk's trace, or if another process had not answered it when the time ran out.
func (w *walk) mayHaveCutCallShort(left record.Sighting, due record.Time, asked map[record.Object]bool) bool {
	if left.Awaits() == 0 {
		return len(asked) > 0
	}
	for id, isOwn := range asked {
		if isOwn {
			return true
		}
		socket := w.process.Timeline().Socket(id)
		if left.Awaits() != record.AwaitsTimer && !receivesIn(socket, timeline.Interval{From: left.Start(), To: due}) && !w.servesItself(socket) {
			return true
		}
	}
	return false
}

// servesItself reports whether the process has the other end of a socket too, as one that makes its own load does.
func (w *walk) servesItself(socket *timeline.Socket) bool {
	other := socket.OtherEnd()
	return other != nil && other.Transfers().Len() > 0 && other.Transfers().At(0).PID() == w.process.PID
}

// timedOut covers a wait on channels that its timeout ended at due.
func (w *walk) timedOut(wait lane.Piece, due record.Time, back record.Sighting, away timeline.Interval, unseen uint8) {
	if !w.ticks.goOnUntil(due) {
		w.ticks.first = len(w.lane)
	}
	w.ticks.last = timeline.Interval{From: away.From, To: due}
	wait.Interval = timeline.Interval{From: away.From, To: min(due, away.To)}.Clip(w.span)
	w.lane = w.lane.Add(wait)
	if unseen == 0 {
		w.queued(back, timeline.Interval{From: due, To: away.To}, queuedAfterTimeout)
	}
}
