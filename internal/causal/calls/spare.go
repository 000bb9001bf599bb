package calls

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A pool gives out the connection that came back last. So in a busy service, a request that only slept often goes on to use
// a connection that another has just held for as long. These functions look for signs that the pool had room.

// maxSiblings bounds the connections of which it is asked whether they were free.
const maxSiblings = 8

// isUsedAlone reports whether a connection was the only one to its peer in use in a wait and for as long after, although
// the process has others. The requests then took turns for a lock, and each took the same free connection.
func (e *Explainer) isUsedAlone(s *timeline.Socket, wait timeline.Interval) bool {
	hasOthers := false
	for _, other := range e.Process.Clients(s) {
		if other == s || !isOpenAt(other, wait.To) {
			continue
		}
		if isUsedIn(other, timeline.Interval{From: wait.From, To: wait.To.Add(wait.Duration())}) {
			return false
		}
		hasOthers = true
	}
	return hasOthers
}

func isUsedIn(s *timeline.Socket, during timeline.Interval) bool {
	x, ok := exchangeBefore(s, during.To)
	return ok && x.read() > during.From
}

// isOpenAt reports whether a connection had been used by a moment, and had not been seen to end.
func isOpenAt(s *timeline.Socket, at record.Time) bool {
	i := s.Transfers().Search(at)
	return i > 0 && transferAt(s.Transfers(), i-1).Bytes() > 0
}

// isKeptThrough reports whether a connection was open as a wait began, and is used again after it.
func isKeptThrough(s *timeline.Socket, wait timeline.Interval) bool {
	return s.Transfers().Search(wait.To) < s.Transfers().Len() && isOpenAt(s, wait.From)
}

// isExhausted reports whether the process has several connections to a socket's peer, and all were used during a wait.
func (e *Explainer) isExhausted(s *timeline.Socket, wait timeline.Interval) bool {
	used := 0
	for _, other := range e.Process.Clients(s) {
		if isUsedIn(other, wait) {
			used++
		} else if isKeptThrough(other, wait) {
			return false // it was idle, and is used again later
		}
	}
	return used > 1
}

// siblings counts the other connections to a socket's peer that were in use around a wait: those that were free for some of
// it, and those that were held throughout. Any of them may be another pool's.
func (e *Explainer) siblings(s *timeline.Socket, wait timeline.Interval) (free, held int) {
	around := timeline.Interval{From: wait.From.Add(-wait.Duration()), To: wait.To.Add(wait.Duration())}
	for _, other := range e.Process.Clients(s) {
		if other == s || !isKeptThrough(other, wait) || !isUsedIn(other, around) {
			continue
		}
		var share float64
		if e.otherHolds, share = e.holdsOf(e.otherHolds, other, wait); share < minHeldShare {
			free++
		} else {
			held++
		}
		if free+held == maxSiblings {
			break
		}
	}
	return free, held
}

// hadRoom reports whether the pool of a connection that others held throughout a wait seems to have had another to spare. Where the
// request went on as soon as the connection came back, free ones are taken for another pool's, unless no other was held.
// The requests then took turns for a lock.
func (e *Explainer) hadRoom(s *timeline.Socket, wait timeline.Interval, wasHandedOver bool) bool {
	free, held := e.siblings(s, wait)
	return free > 0 && (!wasHandedOver || held == 0 && free < maxSiblings)
}

// isHandedOver reports whether a request went on at a moment because a connection had come back at an earlier one: it
// did so at once, and no timer woke its loop in between.
func (e *Explainer) isHandedOver(released, at record.Time) bool {
	if !isAtOnce(e.Actor.Thread, timeline.Interval{From: released, To: at}) {
		return false
	}
	if e.OnLoop {
		for p := range lane.PiecesOf(e.Actor.Thread, timeline.Interval{From: released, To: at}) {
			if p.IsIdle() && (record.Wait{Record: p.Slice}).Is(record.EndedByTimer) {
				return false
			}
		}
	}
	return true
}

// isAtOnce reports whether an interval is no more than a connection's way from one request to the next. A slow library takes longer on a
// loop, which does not sleep meanwhile. The thread may be nil.
func isAtOnce(thread *timeline.Thread, between timeline.Interval) bool {
	return between.Duration() <= lane.HandOff || between.Duration() <= maxHandOver && thread != nil && thread.UsesEpoll && !sleepsIn(thread, between)
}

// isSought reports whether others queued for a connection around a moment: one of them took it as soon as it came back.
func (e *Explainer) isSought(s *timeline.Socket, at record.Time) bool {
	x, ok := exchangeBefore(s, at)
	if !ok {
		return false
	}
	if list := s.Transfers(); x.answer.Record != nil {
		if i := list.Search(x.read() + 1); i < list.Len() && isAtOnce(e.Actor.Thread, timeline.Interval{From: x.read(), To: list.Time(i)}) {
			return true
		}
	}
	previous, ok := x.previous()
	return ok && isAtOnce(e.Actor.Thread, timeline.Interval{From: previous.read(), To: x.sent})
}

// hidesNoPool reports whether a wait that lies outside the request's client spans is known to be for no connection. That is so
// where the driver has a span for getting one.
func (e *Explainer) hidesNoPool(wait timeline.Interval) bool {
	if len(e.clients) > 0 {
		return !e.isInClientSpan(wait) &&
			slices.ContainsFunc(e.clients, func(c Span) bool { return c.Acquires && c.From >= wait.From && c.To <= wait.To.Add(c.Slack) })
	}
	if e.Others == nil || !e.OnLoop {
		return false
	}
	for s := range e.Others.EndingIn(wait) {
		if s.Acquires {
			return true
		}
	}
	return false
}
