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

// hasSpare reports whether a connection to a socket's peer, which others were using at the time, was free for some of a wait.
// It may be another pool's.
func (e *Explainer) hasSpare(s *timeline.Socket, wait timeline.Interval) bool {
	around := timeline.Interval{From: wait.From.Add(-wait.Duration()), To: wait.To.Add(wait.Duration())}
	own, asked := e.holds, 0
	e.holds = nil
	defer func() { e.holds = own }()
	for _, other := range e.Process.Clients(s) {
		if other == s || !isKeptThrough(other, wait) || !isUsedIn(other, around) {
			continue
		}
		if asked++; asked > maxSiblings {
			break
		}
		if e.listHolds(other, wait) < minHeldShare {
			return true
		}
	}
	return false
}

// isHandedOver reports whether a request went on at a moment because a connection had come back at an earlier one: it
// did so at once, and no timer woke its loop in between.
func (e *Explainer) isHandedOver(released, at record.Time) bool {
	if at.Sub(released) > lane.HandOff {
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

// isSought reports whether others queued for a connection around a moment: one of them took it as soon as it came back.
func isSought(s *timeline.Socket, at record.Time) bool {
	x, ok := exchangeBefore(s, at)
	if !ok {
		return false
	}
	if list := s.Transfers(); x.answer.Record != nil {
		if i := list.Search(x.read() + 1); i < list.Len() && list.Time(i).Sub(x.read()) <= lane.HandOff {
			return true
		}
	}
	previous, ok := x.previous()
	return ok && x.sent.Sub(previous.read()) <= lane.HandOff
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
