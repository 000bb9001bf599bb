package calls

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Queue is a request's wait before its span began.
type Queue struct {
	timeline.Interval
	// Read is the first receive of the request.
	Read record.Transfer
	// Accepted is when its connection left the accept queue. It is 0 if that is not on record.
	Accepted record.Time
}

// Before returns the lane of the last request that was explained, for the time before its span. It goes by what the thread that
// read the request was doing instead.
func (e *Explainer) Before(q Queue) (l lane.Lane) {
	reader := e.Process.Thread(q.Read.TID())
	if reader == nil {
		return nil
	}
	socket := e.timeline().Socket(q.Read.Socket())
	unread := timeline.Interval{From: q.From, To: q.Read.End()}
	wait := lane.Piece{Interval: unread, Readier: lane.Actor{Thread: reader}, Rule: queuedBeforeSpan}
	switch hasTasks := e.Process.IsGo || lane.RunsTasks(reader); {
	case reader.UsesEpoll && !hasTasks && (e.OnLoop || e.Actor.Thread == nil || lane.Polls(reader, unread) && !isBlockedMostly(reader, unread)):
		return e.behind(reader, q.Interval)
	case e.isCollecting(unread):
		wait = lane.Piece{Interval: unread, Park: record.ParkGC, Rule: collectedMeanwhile}
	case q.Accepted > q.From:
		wait.To, wait.Rule = q.Accepted, layInAcceptQueue
	case hasTasks:
		if !isBusy(reader, unread) {
			return nil
		}
		wait = lane.Piece{Interval: unread, Park: record.ParkRunnable, Rule: loopWasBusy}
	case !servesIn(reader, timeline.Interval{From: unread.From, To: unread.To - 1}):
		// The thread was free, and waited for a CPU or to be handed the request.
		for p := range lane.PiecesOf(reader, unread) {
			if p.Slice.Type() != record.TypeWait {
				continue
			}
			if !p.IsOnFutex() || wakerOf(&p).Thread == nil {
				p.From = p.Clamp(record.Wait{Record: p.Slice}.Runnable())
			}
			l = l.Add(p)
		}
		return l
	case record.PID(reader.TID) == e.Process.PID && socket != nil && socket.Transfers().Search(q.Read.End()) == 0:
		wait.Rule = acceptedByReader
	}
	return l.Add(wait)
}

func isBlockedMostly(thread *timeline.Thread, during timeline.Interval) bool {
	return shareOf(thread, during, func(p *lane.Piece) bool { return p.IsBlocked() && !p.IsIdle() }) > 1-minBusyShare
}

// isBusy reports whether a thread had work for most of an interval: it did not sleep in epoll, or on a futex.
func isBusy(thread *timeline.Thread, during timeline.Interval) bool {
	return shareOf(thread, during, func(p *lane.Piece) bool { return !p.IsIdle() && !p.IsOnFutex() }) >= minBusyShare
}

// samples is the number of moments by which an interval is judged, so that a long one costs no more than a short one.
const samples = 12

// shareOf returns the share of an interval in which a thread's slices pass a test. A thread that waits for a CPU passes as if it ran.
func shareOf(thread *timeline.Thread, during timeline.Interval, test func(*lane.Piece) bool) float64 {
	passed, every := 0, during.Duration()/samples
	for n := range time.Duration(samples) {
		at := during.From.Add(n*every + every/2)
		for p := range lane.PiecesOf(thread, timeline.Interval{From: at, To: at + 1}) {
			if p.IsBlocked() && (record.Wait{Record: p.Slice}).Runnable() <= at {
				p.Slice = nil
			}
			if test(&p) {
				passed++
			}
		}
	}
	return float64(passed) / samples
}

// behind returns the lane of a request that was ready, in an interval in which an event loop did not turn to it.
func (e *Explainer) behind(loop *timeline.Thread, during timeline.Interval) (l lane.Lane) {
	if during.Duration() >= minWait && e.isCollecting(during) {
		return l.Add(lane.Piece{Interval: during, Park: record.ParkGC, Rule: collectedMeanwhile})
	}
	during.From = lastSleepIn(loop, during)
	// The loop may have been asleep as the bytes came, and then waited for a CPU.
	for p := range lane.PiecesOf(loop, during) {
		if p.IsIdle() {
			p.From = p.Clamp(record.Wait{Record: p.Slice}.Runnable())
			l, during.From = l.Add(p), p.To
		}
		break
	}
	if during.Duration() == 0 || !isBusy(loop, during) && !isBlockedMostly(loop, during) {
		return l
	}
	return l.Add(lane.Piece{Interval: during, Thread: loop, Park: record.ParkRunnable, Behind: e.longestTurn(loop, during), Rule: loopWasBusy})
}

// lastSleepIn returns when a loop's last real sleep in an interval began, or else the interval's start. Nothing was ready until then.
func lastSleepIn(loop *timeline.Thread, during timeline.Interval) record.Time {
	list := loop.Slices()
	last := list.Search(during.To) - 1
	for i := last; i >= max(0, last-maxTransfers) && list.Time(i) > during.From; i-- {
		if p := (lane.Piece{Interval: timeline.Of(list.At(i)), Thread: loop, Slice: list.At(i)}); p.IsIdle() && blockedUntil(&p).Sub(p.From) > lane.HandOff {
			return during.Clamp(p.From)
		}
	}
	return during.From
}

// longestTurn returns the trace for which a loop worked in its longest stretch without a socket call in an interval. That is
// the trace of the first span to end, of those that began with that stretch or else near its start.
func (e *Explainer) longestTurn(loop *timeline.Thread, during timeline.Interval) (trace [16]byte) {
	list := loop.Transfers()
	var turn timeline.Interval
	first := max(1, list.Search(during.From))
	for i := first; i < min(list.Len(), first+maxTransfers) && list.Time(i-1) < during.To; i++ {
		if t := (timeline.Interval{From: list.Time(i - 1), To: list.Time(i)}); t.Clip(during).Duration() > turn.Clip(during).Duration() {
			turn = t
		}
	}
	if e.Others == nil || turn.Clip(during).Duration() < rule.Part(minTurnShare, during.Duration()) {
		return trace
	}
	for p := range lane.PiecesOf(loop, turn) {
		if p.IsIdle() && p.To < during.To {
			turn.From = p.To
		}
	}
	reach := reachOf(turn.Duration())
	isPrompt := false
	for s := range e.Others.EndingIn(timeline.Around(turn.To, reach)) {
		lead := s.From.Sub(turn.From).Abs()
		if lead <= reach && !s.IsClient && (trace == [16]byte{} || lead <= maxEpilogue && !isPrompt) {
			trace, isPrompt = s.Trace, lead <= maxEpilogue
		}
	}
	if trace == e.Trace {
		return [16]byte{}
	}
	return trace
}

// addTurnsOfOthers explains the suspensions that are left, and that another request's long turn on the same loop filled.
func (e *Explainer) addTurnsOfOthers() {
	if !e.OnLoop {
		return
	}
	for _, wait := range e.suspensions() {
		if wait.Duration() >= lane.SlowHandOff && isBusy(e.Actor.Thread, wait) && e.longestTurn(e.Actor.Thread, wait) != [16]byte{} {
			e.addUnread(wait, e.Actor.Thread)
		}
	}
	e.overlay(isOpen)
}
