package eventloop

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// onTimer covers a suspension if only a timer can have ended it. idle is the loop's last sleep,
// asleep reaches to the end of that sleep, and since are the turns from that sleep on.
func (s *suspension) onTimer(l lane.Lane, idle record.Wait, asleep timeline.Interval, since []turn) lane.Lane {
	due := idle.Start().Add(idle.Timeout())
	if idle.Is(record.EndedByTimer) {
		// A timerfd also makes a descriptor ready, but not at the moment that the sleep times out.
		if s.wasSignalled(idle) && idle.Timeout() != 0 && due <= idle.Runnable() {
			return l // a worker signalled the loop while it was waiting for a CPU
		}
		due = idle.Runnable()
	} else if idle.Timeout() == 0 || due > s.To.Add(s.Slack+timerRounding) || s.wasSignalled(idle) {
		return l // no timer had come due
	}
	if slices.ContainsFunc(since, func(t turn) bool { return t.opens.unowned }) || s.readsNonSocket(timeline.Interval{From: idle.End(), To: s.To}) {
		return l // what the loop read may have resumed the request
	}
	if s.ticksThroughout() && s.followsAnswer(idle) {
		return l // the request that got that answer may have resumed this one, by a lock of their own
	}
	// No timer was due before the sleep's timeout.
	asleep.To = max(asleep.To, min(due, s.To))
	own := s.isOwnTimer(due)
	for _, t := range s.turns {
		// Unless the timer was set as the suspension began, the request may have awaited a worker first.
		if !own && (t.opens.unowned || t.opens.idle.Record != nil && s.wasSignalled(t.opens.idle)) {
			asleep.From = min(t.To, asleep.To)
		}
	}
	l = s.aroundUnclaimedWork(l, lane.Piece{Interval: asleep, Park: record.ParkSleep, Rule: awaitedTimer})
	// The request waited for the loop from then on only if that timer was its own.
	// Otherwise its own timer came due at some later moment, which is not on record.
	late := slices.IndexFunc(since, func(t turn) bool { return t.From > asleep.To })
	if s.To.Sub(asleep.To) < rule.Part(maxLateShare, s.Duration()) || own && (late < 0 || countPolls(since[late:]) <= maxPollsAfterTimer) {
		return s.readyFrom(l, asleep.To, readyAfterTimer, turnsOfOthers)
	}
	return l
}

// ticksThroughout reports whether every sleep of a long suspension had a timer due soon, as under a monitor of the loop's
// delay. That a timer came before the request's turn then says little.
func (s *suspension) ticksThroughout() bool {
	return s.Duration() > minTicks*maxTickPeriod && !slices.ContainsFunc(s.turns, func(t turn) bool {
		return t.opens.idle.Record != nil && (t.opens.idle.Timeout() == 0 || t.opens.idle.Timeout() > maxTickPeriod)
	})
}

// followsAnswer reports whether the loop read a peer's answer between a sleep and the request's turn.
func (s *suspension) followsAnswer(idle record.Wait) bool {
	list := s.Thread.Transfers()
	end := list.Search(s.To.Add(s.Slack))
	for i := end - 1; i >= max(0, end-maxSocketCalls) && list.Time(i) >= idle.End(); i-- {
		if t := (record.Transfer{Record: list.At(i)}); isReceive(t) {
			if socket := s.Thread.Process.Timeline().Socket(t.Socket()); socket.HasPeer() && !socket.Serves && socket.Remote != s.Collector {
				return true
			}
		}
	}
	return false
}

// isOwnTimer reports whether the loop's first sleep after the request's turn was to last until
// due, and its last sleep before that turn was not.
func (s *suspension) isOwnTimer(due record.Time) bool {
	lastsUntilDue := func(idle record.Wait) bool {
		return idle.Timeout() != 0 && idle.Start().Add(idle.Timeout()).Sub(due).Abs() <= timerRounding
	}
	first := slices.IndexFunc(s.turns, func(t turn) bool { return t.opens.idle.Record != nil })
	if !lastsUntilDue(s.turns[first].opens.idle) {
		return false
	}
	for wait := range blockedBefore(s.Thread, s.turns[first].From) {
		if lane.IsIdle(s.Thread, wait) {
			return !lastsUntilDue(wait)
		}
	}
	return true
}

// wasSignalled reports whether a loop's sleep ended for a socket pair, a pipe or an eventfd, by
// which another thread or process signals it.
func (s *suspension) wasSignalled(idle record.Wait) bool {
	if idle.Kind() == record.Socket {
		return s.Thread.Process.Timeline().Socket(idle.Object()).IsPair()
	}
	return idle.Kind() != record.UnknownObject
}

// readsNonSocket reports whether the loop read a descriptor other than a socket in an interval, such as a pipe or an eventfd.
func (s *suspension) readsNonSocket(during timeline.Interval) bool {
	table, transfers := s.Thread.Process.Timeline().Syscalls, s.Thread.Transfers()
	for p := range lane.PiecesOf(s.Thread, during) {
		if !p.IsRun() || p.To < p.Slice.End() {
			continue // the last run has the request's own turn in it too
		}
		run, reads := record.Run{Record: p.Slice}, 0
		for i := range run.Calls() {
			if c := run.Call(i); table.Name(c.Syscall) == "read" {
				reads += c.Count
			}
		}
		for i := transfers.Search(run.Start()); i < transfers.Len() && transfers.Time(i) <= run.End().Add(maxReadTime); i++ {
			if isReceive(record.Transfer{Record: transfers.At(i)}) {
				reads--
			}
		}
		if reads > 0 {
			return true
		}
	}
	return false
}
