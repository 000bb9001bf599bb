package eventloop

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// suspension is the time between two turns of a request.
type suspension struct {
	*request
	calls []call
	turns []turn
	timeline.Interval
}

// cover appends what the request awaited during some turns that are not its own.
func (s *suspension) cover(l lane.Lane, between []turn) lane.Lane {
	if len(between) == 0 {
		return l
	}
	s.turns, s.Interval = between, timeline.Interval{From: between[0].From, To: between[len(between)-1].To}
	if awaited, ok := s.awaitedCall(); ok {
		if awaited.answer.Record == nil {
			return l.Add(networkWait(s.Interval, awaited.socket, callUnanswered))
		}
		ready := s.Clamp(awaited.answer.Start())
		l = l.Add(networkWait(timeline.Interval{From: s.From, To: ready}, awaited.socket, callAnswered))
		return s.readyFrom(l, ready, readyAfterAnswer, everyTurn)
	}

	// A loop sleeps only when nothing is ready. If it never slept, then the request
	// was ready either at once, or at some moment that is not on record.
	last := len(between) - 1
	for last >= 0 && between[last].opens.idle.Record == nil {
		last--
	}
	if last < 0 {
		if max(countPolls(between), s.unseenPolls()) <= maxPollsAfterYield && !slices.ContainsFunc(between, isSkipped) {
			return s.readyFrom(l, s.From, readyAfterYield, turnsOfOthers)
		}
		return l
	}
	idle := between[last].opens.idle
	asleep := timeline.Interval{From: s.From, To: s.Clamp(idle.Runnable())}
	if slices.ContainsFunc(s.Calls, func(c timeline.Interval) bool { return 2*c.Clip(s.Interval).Duration() > s.Duration() }) {
		return l // what it awaited in a client span shows only in that span's own calls
	}
	if slices.ContainsFunc(between[last:], isSkipped) {
		return l // the loop may have slept again
	}
	if s.awaitsWorker() {
		return s.onWorkers(l)
	}
	guess, ok := s.unclaimedCall(between[last].From)
	switch {
	case !ok:
		return s.onTimer(l, idle, asleep, between[last:])
	case guess.socket == 0 && guess.sent.Sub(s.From) > s.Duration()/2:
		return l // most of the wait came before the call
	case guess.answer.Record != nil:
		ready := s.Clamp(guess.answer.Start())
		l = s.aroundUnclaimedWork(l, networkWait(timeline.Interval{From: s.From, To: ready}, guess.socket, unclaimedCallAnswered))
		return s.readyFrom(l, ready, readyAfterUnclaimedCall, turnsOfOthers)
	case s.IsCrowded:
		return l
	}
	asleep.From = max(asleep.From, guess.sent)
	return s.aroundUnclaimedWork(l, networkWait(asleep, guess.socket, unclaimedCallTimedOut))
}

func networkWait(during timeline.Interval, socket record.Object, by *rule.Rule) lane.Piece {
	return lane.Piece{Interval: during, Park: record.ParkNetwork, Socket: socket, Rule: by}
}

// awaitedCall returns the request's open call that was answered first, or else one that never was.
func (s *suspension) awaitedCall() (found call, ok bool) {
	for _, c := range s.calls {
		switch {
		case c.sent > s.From || c.unclaimed:
		case c.answer.Record == nil:
			if !ok {
				found, ok = c, true
			}
		case c.answer.End() > s.From && (!ok || found.answer.Record == nil || c.answer.End() < found.answer.End()):
			found, ok = c, true
		}
	}
	return found, ok
}

// unclaimedCall returns a call that was open during the suspension and may be any request's, as the
// first on a new connection may. That is the last one to be answered since a moment, or else one that
// never was. Its socket is 0 if there are several such calls.
func (s *suspension) unclaimedCall(since record.Time) (found call, ok bool) {
	for _, c := range s.calls {
		if !c.unclaimed || c.sent > s.To || c.sent < s.From && !s.IsCrowded || c.answer.Record != nil && c.answer.End() < since {
			continue
		}
		if c.answer.Record != nil && c.answer.End() > s.To.Add(s.Slack) {
			c.answer.Record = nil
		}
		several := ok
		if !ok || c.answer.Record != nil && (found.answer.Record == nil || c.answer.End() > found.answer.End()) {
			found, ok = c, true
		}
		if several {
			found.socket = 0
		}
	}
	return found, ok
}

// aroundUnclaimedWork appends a wait with holes where the loop did work that may be the request's own:
// an unclaimed turn, or a skipped stretch whose sample was such a turn.
func (s *suspension) aroundUnclaimedWork(l lane.Lane, wait lane.Piece) lane.Lane {
	end, inSample := wait.To, false
	for i := range s.turns {
		t := &s.turns[i]
		if (t.isUnclaimedWork() || t.opens.skip && inSample) && t.From < end {
			wait.To = t.From
			l = l.Add(wait)
			wait.From = max(wait.From, t.To)
		}
		inSample = !t.opens.skip && (inSample || t.sampled && t.isUnclaimedWork())
	}
	wait.To = end
	return l.Add(wait)
}

// delayingTurns says which turns count as having kept a ready request from the loop.
type delayingTurns uint8

const (
	// everyTurn is for a request whose answer is on record. Its own next turn begins with reading that.
	everyTurn delayingTurns = iota
	// turnsOfOthers leaves out the long unclaimed turns. Where the request's readiness is only inferred, those may be its own.
	turnsOfOthers
)

// readyFrom covers the time from which the request was ready to run, and the loop did something else.
func (s *suspension) readyFrom(l lane.Lane, ready record.Time, by *rule.Rule, counted delayingTurns) lane.Lane {
	// A loop sleeps only when nothing is ready.
	if slices.ContainsFunc(s.turns, func(t turn) bool {
		return t.opens.idle.Record != nil && t.opens.idle.Runnable().Sub(max(ready, t.From)) > lane.HandOff
	}) {
		return l
	}
	for _, t := range s.turns {
		t.From = max(t.From, ready)
		if t.opens.idle.Record != nil { // the loop had been woken, and waited for a CPU
			t.From = max(t.From, t.opens.idle.Runnable())
			l = l.ThreadByRule(s.Thread, t.Interval, by)
		} else if counted == everyTurn || t.owner == theirs || t.Duration() < maxHousekeeping {
			l = l.Add(lane.Piece{Interval: t.Interval, Thread: s.Thread, Park: record.ParkRunnable, Behind: t.trace, Rule: by})
		}
	}
	return l
}

// unseenPolls estimates the polls of a suspension that did not sleep, which only the syscall probes
// record. Without those probes, each receive may have followed one. It counts up to one over maxPollsAfterYield.
func (s *suspension) unseenPolls() (n int) {
	if !s.Thread.Process.Timeline().Lacks(timeline.Syscalls, s.Interval) {
		return 0
	}
	list := s.Thread.Transfers()
	for i := list.Search(s.From + 1); i < list.Len() && list.Time(i) < s.To && n <= maxPollsAfterYield; i++ {
		if isReceive(record.Transfer{Record: list.At(i)}) {
			n++
		}
	}
	return n
}

func countPolls(list []turn) (n int) {
	for _, t := range list {
		if t.opens.poll {
			n++
		}
	}
	return n
}
