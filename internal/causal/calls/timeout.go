package calls

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// timesOut reports whether a piece is a wait that its timer ended, although something else could have.
func timesOut(p *lane.Piece) bool {
	return p.TimedOut || p.Timeout || p.IsOnFutex() && record.Wait{Record: p.Slice}.Is(record.EndedByTimer)
}

// addTimeout explains a request that gave up. A timer is then no sleep: it ended a wait for an answer, for a
// connection, or for something that is not on record.
func (e *Explainer) addTimeout() {
	e.markUnanswered()
	for i := range e.clients {
		if c := &e.clients[i]; c.Failed {
			e.explainFailure(c.Interval)
		}
	}
	if e.Failed {
		e.explainFailure(e.Interval)
	}
}

// markUnanswered marks the last wait for each answer that had not come when the request went on without it.
func (e *Explainer) markUnanswered() {
	for i := range e.own {
		x := &e.own[i]
		if x.ready() <= e.To.Add(e.Slack) || !x.socket.IsStream {
			continue
		}
		var last *lane.Piece
		for p := range e.piecesIn(x.interval()) {
			if p.Socket == x.socket.Object || p.IsBlocked() && (record.Wait{Record: p.Slice}.Object() == x.socket.Object || p.AwaitsAny()) {
				last = p
			}
		}
		if last != nil && e.isLong(last.To.Sub(x.sent)) {
			wasClosed := x.socket.Transfers().Count(timeline.Interval{From: last.From, To: last.To.Add(lane.HandOff)}) > 0 && !isOpenAt(x.socket, last.To.Add(lane.HandOff))
			last.TimedOut = last.IsBlocked() && record.Wait{Record: last.Slice}.Is(record.EndedByTimer) || e.failsAt(last.To) && !wasClosed
		}
	}
}

// failsAt reports whether the request, or one of its client spans, failed at about a moment.
func (e *Explainer) failsAt(at record.Time) bool {
	for i := range e.clients {
		if c := &e.clients[i]; c.Failed && c.From < at && c.To <= at.Add(lane.SlowHandOff) {
			return true
		}
	}
	return e.Failed || e.IsInFailure && e.IsClient
}

// explainFailure explains the wait with which a span ended, if the span made no call in it.
func (e *Explainer) explainFailure(span timeline.Interval) {
	givesWay := func(p *lane.Piece) bool {
		return e.isInferred(p) && p.Socket == 0 && (p.Park != record.ParkRunnable || p.Duration() < lane.SlowHandOff)
	}
	wait := span
	for i := range e.own {
		// Any span may end by chance just after a quick exchange.
		if x := &e.own[i]; x.sent < span.To && (x.rule != byEnd || e.isLong(x.interval().Duration())) {
			wait.From = max(wait.From, min(x.read(), span.To))
		}
	}
	free := e.freeIn(wait, givesWay)
	if !e.isLong(free) || 2*free < span.Duration() {
		return
	}
	blocked := e.longestIn(wait, givesWay)
	if blocked != nil && 2*blocked.Clip(wait).Duration() > free {
		// A waiter that is woken for a connection may lose it to another, and wait on.
		if wakerOf(blocked).Thread != nil && e.longestIn(wait, timesOut) == nil {
			return
		}
	}
	if piece, ok := e.exhaustedPool(wait); ok {
		piece.TimedOut = true
		e.found = append(e.found, piece)
		e.overlay(givesWay)
		return
	}
	for p := range e.piecesIn(wait) {
		if (timesOut(p) || e.OnLoop && p.Park == record.ParkSleep) && e.isLong(p.Duration()) && span.To.Sub(p.To) <= lane.SlowHandOff && !p.TimedOut {
			*p = lane.Piece{Interval: p.Interval, Park: record.ParkChannel, TimedOut: true}
		}
	}
}
