package lane

import (
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/timeline"
)

// Loop turns the whole lane of an event loop's thread into that of one request.
// The result may reuse whole's memory.
func Loop(whole Lane, r Request) Lane {
	all, calls := turns(r.landmarks(whole))
	if !r.Crowded && !slices.ContainsFunc(all, func(t turn) bool { return t.owner == theirs }) {
		return alone(whole, all)
	}
	s := suspension{Request: &r, calls: r.withLateAnswers(calls)}
	l, since := whole[:0], 0 // since is the first turn after the request's last
	for i, t := range all {
		if t.owner == ours {
			l, since = s.cover(l, all[since:i]).Thread(r.Thread, t.Interval, 0.03), i+1
		}
	}
	return s.cover(l, all[since:])
}

// alone covers a request that had the loop to itself, for all that shows. A turn
// that nothing claims may still be some background task's.
func alone(whole Lane, all []turn) Lane {
	t := 0
	for i := range whole {
		for t < len(all)-1 && all[t].To <= whole[i].From {
			t++
		}
		if all[t].owner == nobody && all[t].opens.idle.Record == nil {
			whole[i].Doubt = 0.2
		}
	}
	return whole
}

// withLateAnswers finds those that an imprecise clock puts after the span's end.
func (r *Request) withLateAnswers(calls []call) []call {
	transfers := r.Thread.Transfers()
	for i := transfers.Search(r.Span.To); i < transfers.Len() && transfers.Time(i) <= r.Span.To.Add(r.Slack); i++ {
		t := record.Transfer{Record: transfers.At(i)}
		for c := range calls {
			if calls[c].answer.Record == nil && calls[c].socket == t.Socket() && !t.IsSend() {
				calls[c].answer = t
			}
		}
	}
	return calls
}

// suspension is the time between two turns of a request.
type suspension struct {
	*Request
	calls []call
	turns []turn
	timeline.Interval
}

func (s *suspension) cover(l Lane, between []turn) Lane {
	if len(between) == 0 {
		return l
	}
	s.turns, s.Interval = between, timeline.Interval{From: between[0].From, To: between[len(between)-1].To}
	if awaited, ok := s.awaited(); ok && awaited.answer.Record == nil {
		// The request gave up on the answer, or never wanted it.
		return l.add(Piece{Interval: s.Interval, Park: record.ParkNetwork, Socket: awaited.socket, Doubt: 0.3})
	} else if ok {
		ready := max(s.From, min(awaited.answer.Start(), s.To))
		l = l.add(Piece{Interval: timeline.Interval{From: s.From, To: ready}, Park: record.ParkNetwork, Socket: awaited.socket, Doubt: 0.03})
		return s.behind(l, ready, 0.05)
	}

	// A loop sleeps only when nothing is ready. If it never did, then the request
	// was ready either at once, or at some moment that left no trace.
	last := len(between) - 1
	for last >= 0 && between[last].opens.idle.Record == nil {
		last--
	}
	if last < 0 {
		if passes(between) <= 2 {
			return s.behind(l, s.From, 0.3)
		}
		return l
	}
	idle := between[last].opens.idle
	asleep := timeline.Interval{From: s.From, To: max(s.From, min(idle.Runnable(), s.To))}
	if slices.ContainsFunc(s.Calls, func(c timeline.Interval) bool { return 2*c.Clip(s.Interval).Duration() > s.Duration() }) {
		// A client span, on a socket that it shares or that we did not see it use.
		return l.add(Piece{Interval: asleep, Park: record.ParkNetwork, Doubt: 0.2})
	}
	return s.onTimer(l, idle, asleep, between[last:])
}

// awaited returns the request's open call that was answered first.
func (s *suspension) awaited() (found call, ok bool) {
	for _, c := range s.calls {
		switch {
		case c.sent > s.From:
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

// A loop rounds its timeout up to a millisecond, from a clock that it read earlier.
const timerRounding = 2 * time.Millisecond

// onTimer covers a suspension that only a timer can have ended. since are the
// turns from the loop's last sleep on.
func (s *suspension) onTimer(l Lane, idle record.Wait, asleep timeline.Interval, since []turn) Lane {
	due := idle.Start().Add(idle.Timeout())
	if idle.Is(record.EndedByTimer) {
		due = idle.Runnable()
	} else if idle.Timeout() == 0 || due > s.To.Add(s.Slack+timerRounding) || isWakeUpCall(idle) {
		return l // no timer had come due
	}
	if slices.ContainsFunc(since, func(t turn) bool { return t.stray }) || s.readsNoSocket(timeline.Interval{From: idle.End(), To: s.To}) {
		return l // something else may have resumed it
	}
	// No timer was due before the sleep's timeout.
	asleep.To = max(asleep.To, min(due, s.To))
	l = l.add(Piece{Interval: asleep, Park: record.ParkSleep, Doubt: 0.08})
	// The request waited for the loop from then on only if that timer was its own.
	// Otherwise its own came due at some later moment, which left no trace.
	late := slices.IndexFunc(since, func(t turn) bool { return t.From > asleep.To })
	if s.To.Sub(asleep.To) < s.Duration()/10 || s.setTimer(due) && (late < 0 || passes(since[late:]) <= 3) {
		return s.behind(l, asleep.To, 0.2)
	}
	return l
}

// setTimer reports whether the loop was first to sleep until due after the
// request's turn, and not before it.
func (s *suspension) setTimer(due record.Time) bool {
	until := func(idle record.Wait) bool {
		return idle.Timeout() != 0 && idle.Start().Add(idle.Timeout()).Sub(due).Abs() <= timerRounding
	}
	first := slices.IndexFunc(s.turns, func(t turn) bool { return t.opens.idle.Record != nil })
	if !until(s.turns[first].opens.idle) {
		return false
	}
	for wait := range blockedBefore(s.Thread, s.turns[first].From) {
		if isIdle(s.Thread, wait) {
			return !until(wait)
		}
	}
	return true
}

// IsLoop reports whether a thread last blocked, before a moment, in epoll.
func IsLoop(thread *timeline.Thread, at record.Time) bool {
	for wait := range blockedBefore(thread, at) {
		return isIdle(thread, wait)
	}
	return false
}

// blockedBefore yields a thread's recent waits, latest first, but for those for a CPU.
func blockedBefore(thread *timeline.Thread, at record.Time) iter.Seq[record.Wait] {
	const reach = 256
	return func(yield func(record.Wait) bool) {
		list := thread.Slices()
		end := list.Search(at)
		for i := end - 1; i >= max(0, end-reach); i-- {
			wait := record.Wait{Record: list.At(i)}
			if wait.Type() == record.TypeWait && !wait.Is(record.Preempted|record.Throttled) && !yield(wait) {
				return
			}
		}
	}
}

// passes counts the polls among some turns.
func passes(list []turn) (n int) {
	for _, t := range list {
		if t.opens.poll {
			n++
		}
	}
	return n
}

// isWakeUpCall reports whether another thread or process ended a loop's sleep: a
// worker that has finished, say.
func isWakeUpCall(idle record.Wait) bool {
	return idle.Kind() != record.Socket && idle.Kind() != record.UnknownObject
}

// readsNoSocket reports whether the loop read from something else in an interval:
// a pipe, or the eventfd by which its workers call.
func (s *suspension) readsNoSocket(during timeline.Interval) bool {
	table, transfers := s.Thread.Process.Timeline().Syscalls, s.Thread.Transfers()
	for _, p := range Lane(nil).Thread(s.Thread, during, 0) {
		if p.Slice.Type() != record.TypeRun || p.To < p.Slice.End() {
			continue // the request's own turn is in the last run too
		}
		run, reads := record.Run{Record: p.Slice}, 0
		for i := range run.Calls() {
			if c := run.Call(i); table.Name(c.Syscall) == "read" {
				reads += c.Count
			}
		}
		// A read that is cut by the run's end has its record in the next.
		for i := transfers.Search(run.Start()); i < transfers.Len() && transfers.Time(i) <= run.End().Add(50*time.Microsecond); i++ {
			if !(record.Transfer{Record: transfers.At(i)}).IsSend() {
				reads--
			}
		}
		if reads > 0 {
			return true
		}
	}
	return false
}

// behind covers the time from which the request was ready, and the loop busy.
func (s *suspension) behind(l Lane, ready record.Time, doubt float64) Lane {
	for _, t := range s.turns {
		if t.From = max(t.From, ready); t.opens.idle.Record != nil {
			t.From = max(t.From, t.opens.idle.Runnable())
			l = l.Thread(s.Thread, t.Interval, doubt)
		} else {
			l = l.add(Piece{Interval: t.Interval, Thread: s.Thread, Park: record.ParkRunnable, Behind: t.trace, Doubt: doubt})
		}
	}
	return l
}
