package lane

import (
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Loop returns the lane of one request on an event loop, in buffer's memory.
func Loop(buffer Lane, r Request) Lane {
	if r.Inbound == 0 {
		r.Inbound = r.answered()
	}
	found := surveys.Get().(*survey)
	defer found.release()
	found.Request = r
	found.run()
	found.calls = r.withLateAnswers(r.withEarlyCalls(found.calls))
	s := suspension{Request: &found.Request, calls: found.calls}
	l, since := buffer[:0], 0 // since is the first turn after the request's last
	for i := range found.turns {
		if t := &found.turns[i]; t.owner == ours {
			l, since = s.cover(l, found.turns[since:i]).Thread(r.Thread, t.Interval, t.doubt), i+1
		}
	}
	return s.cover(l, found.turns[since:])
}

// answered infers the socket of a request whose span does not name one: it was
// read just before the span began, and first written as the span ended.
func (r *Request) answered() (only record.Object) {
	const before, beside = 5 * time.Millisecond, time.Millisecond
	transfers := r.Thread.Transfers()
	for i := transfers.Search(r.Span.To.Add(-beside)); i < transfers.Len() && transfers.Time(i) <= r.Span.To.Add(beside+r.Slack); i++ {
		t := record.Transfer{Record: transfers.At(i)}
		socket := r.Thread.Process.Timeline().Socket(t.Socket())
		if !t.IsSend() || !socket.HasPeer() || !socket.Serves || t.Socket() == only {
			continue
		}
		its := socket.Transfers()
		last := its.Search(t.End()) - 1
		for j := last; j >= max(0, last-mostSearched) && its.Time(j) >= r.Span.From.Add(-before); j-- {
			earlier := record.Transfer{Record: its.At(j)}
			if earlier.IsSend() && earlier.End() < r.Span.To.Add(-beside) {
				break
			} else if earlier.IsSend() || earlier.End() > r.Span.From.Add(r.Slack) {
				continue
			}
			if only != 0 {
				return 0
			}
			only = t.Socket()
			break
		}
	}
	return only
}

// withEarlyCalls adds the trace's calls that an imprecise clock puts before the span.
func (r *Request) withEarlyCalls(calls []call) []call {
	sends := r.Thread.Process.Sends(r.Trace)
	for i := sends.Search(r.Span.From.Add(-time.Millisecond)); r.Coarse && i < sends.Len() && sends.Time(i) <= r.Span.From; i++ {
		if t := (record.Transfer{Record: sends.At(i)}); t.TID() == r.Thread.TID {
			answer, _ := r.nextOn(t.Socket(), r.Span.From+1, isReceive)
			calls = append(calls, call{socket: t.Socket(), sent: t.End(), answer: answer})
		}
	}
	return calls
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
		if passes(between) <= 2 && !slices.ContainsFunc(between, isSkipped) {
			return s.behind(l, s.From, 0.4)
		}
		return l
	}
	idle := between[last].opens.idle
	asleep := timeline.Interval{From: s.From, To: max(s.From, min(idle.Runnable(), s.To))}
	if slices.ContainsFunc(s.Calls, func(c timeline.Interval) bool { return 2*c.Clip(s.Interval).Duration() > s.Duration() }) {
		// A client span, on a socket that it shares or that we did not see it use.
		return l.add(Piece{Interval: asleep, Park: record.ParkNetwork, Doubt: 0.2})
	}
	if slices.ContainsFunc(between[last:], isSkipped) {
		return l // the loop may have slept again
	}
	if s.awaitsWorker() {
		return s.onWorkers(l)
	}
	if guess, ok := s.unclaimedCall(between[last].From); ok && guess.answer.Record != nil {
		ready := max(s.From, min(guess.answer.Start(), s.To))
		l = s.whileIdle(l, Piece{Interval: timeline.Interval{From: s.From, To: ready}, Park: record.ParkNetwork, Socket: guess.socket, Doubt: 0.2})
		return s.behind(l, ready, 0.3)
	} else if ok && s.Crowded {
		return l
	} else if ok { // a timer has cut the call short
		asleep.From = max(asleep.From, guess.sent)
		return s.whileIdle(l, Piece{Interval: asleep, Park: record.ParkNetwork, Socket: guess.socket, Doubt: 0.35})
	}
	return s.onTimer(l, idle, asleep, between[last:])
}

// unclaimedCall returns a call that may be anybody's, as one is after connecting,
// and was open during the suspension: the last to be answered since a moment, or else one
// that never was. Its socket is 0 if there are several.
func (s *suspension) unclaimedCall(since record.Time) (found call, ok bool) {
	for _, c := range s.calls {
		if !c.unclaimed || c.sent > s.To || c.sent < s.From && !s.Crowded || c.answer.Record != nil && c.answer.End() < since {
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

// whileIdle adds a wait, but for unclaimed work, and the skipped stretches whose sample is such.
func (s *suspension) whileIdle(l Lane, wait Piece) Lane {
	end, inSample := wait.To, false
	for i := range s.turns {
		t := &s.turns[i]
		if (t.isUnclaimedWork() || t.opens.skip && inSample) && t.From < end {
			wait.To = t.From
			l = l.add(wait)
			wait.From = max(wait.From, t.To)
		}
		inSample = !t.opens.skip && (inSample || t.sampled && t.isUnclaimedWork())
	}
	wait.To = end
	return l.add(wait)
}

// awaited returns the request's open call that was answered first.
func (s *suspension) awaited() (found call, ok bool) {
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

// A loop rounds its timeout up to a millisecond, from a clock that it read earlier.
const timerRounding = 2 * time.Millisecond

// onTimer covers a suspension that only a timer can have ended. since are the
// turns from the loop's last sleep on.
func (s *suspension) onTimer(l Lane, idle record.Wait, asleep timeline.Interval, since []turn) Lane {
	due := idle.Start().Add(idle.Timeout())
	if idle.Is(record.EndedByTimer) {
		// A timerfd is ready too when its timer fires, but not as the sleep times out.
		if s.isWakeUpCall(idle) && idle.Timeout() != 0 && due <= idle.Runnable() {
			return l // a worker called while the loop was waiting for a CPU
		}
		due = idle.Runnable()
	} else if idle.Timeout() == 0 || due > s.To.Add(s.Slack+timerRounding) || s.isWakeUpCall(idle) {
		return l // no timer had come due
	}
	if slices.ContainsFunc(since, func(t turn) bool { return t.stray }) || s.readsNoSocket(timeline.Interval{From: idle.End(), To: s.To}) {
		return l // something else may have resumed it
	}
	// No timer was due before the sleep's timeout.
	asleep.To = max(asleep.To, min(due, s.To))
	own := s.setTimer(due)
	for _, t := range s.turns {
		// Unless the timer was set at the start, the request may have awaited a worker first.
		if !own && (t.stray || t.opens.idle.Record != nil && s.isWakeUpCall(t.opens.idle)) {
			asleep.From = min(t.To, asleep.To)
		}
	}
	l = s.whileIdle(l, Piece{Interval: asleep, Park: record.ParkSleep, Doubt: 0.1})
	// The request waited for the loop from then on only if that timer was its own.
	// Otherwise its own came due at some later moment, which left no trace.
	late := slices.IndexFunc(since, func(t turn) bool { return t.From > asleep.To })
	if s.To.Sub(asleep.To) < s.Duration()/10 || own && (late < 0 || passes(since[late:]) <= 3) {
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

// IsLoop reports whether a thread has lately blocked in epoll, before a moment.
func IsLoop(thread *timeline.Thread, at record.Time) bool {
	lately := 8
	for wait := range blockedBefore(thread, at) {
		if lately--; isIdle(thread, wait) || lately == 0 {
			return isIdle(thread, wait)
		}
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
func (s *suspension) isWakeUpCall(idle record.Wait) bool {
	if idle.Kind() == record.Socket {
		return s.Thread.Process.Timeline().Socket(idle.Object()).IsPair()
	}
	return idle.Kind() != record.UnknownObject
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
		} else if t.owner == theirs || doubt < 0.1 || t.Duration() < time.Millisecond {
			// Unless it is known what the request awaited, a turn of nobody's may be its own.
			l = l.add(Piece{Interval: t.Interval, Thread: s.Thread, Park: record.ParkRunnable, Behind: t.trace, Doubt: doubt})
		}
	}
	return l
}
