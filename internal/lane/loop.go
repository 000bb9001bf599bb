package lane

import (
	"slices"

	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/timeline"
)

// Loop turns the whole lane of an event loop's thread into that of one request.
// The result may reuse whole's memory.
func Loop(whole Lane, r Request) Lane {
	all := turns(r.landmarks(whole))
	if !r.Crowded && !slices.ContainsFunc(all, func(t turn) bool { return t.owner == theirs }) {
		return alone(whole, all)
	}
	l := whole[:0]
	since := 0 // the first turn after the request's last
	for i, t := range all {
		if t.owner != ours {
			continue
		}
		if since < i {
			l = l.suspended(&r, all[since:i], t)
		}
		l, since = l.Thread(r.Thread, t.Interval, 0.03), i+1
	}
	if since < len(all) {
		l = l.suspended(&r, all[since:], turn{})
	}
	return l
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

// suspended covers the turns between two of the request's own.
func (l Lane) suspended(r *Request, between []turn, resumed turn) Lane {
	during := timeline.Interval{From: between[0].From, To: between[len(between)-1].To}
	if answer := resumed.opens.transfer; answer.Record != nil && !answer.IsSend() {
		ready := max(during.From, answer.Start())
		l = l.add(Piece{Interval: timeline.Interval{From: during.From, To: ready}, Park: record.ParkNetwork, Socket: answer.Socket(), Doubt: 0.05})
		return l.behind(r, between, ready, 0.05)
	}

	// A loop sleeps only when nothing is ready. If it never did, then the request
	// was ready either at once, or at some moment that left no trace.
	last := -1
	for i, t := range between {
		if t.opens.idle.Record != nil {
			last = i
		}
	}
	if last < 0 {
		if passes(between) <= 2 {
			return l.behind(r, between, during.From, 0.3)
		}
		return l
	}
	idle := between[last].opens.idle
	if idle.Timeout() == 0 || slices.ContainsFunc(between[last:], strayAnswer) || isWakeUpCall(r.Thread, idle) {
		return l // no timer was set, or something else may have resumed it
	}
	woke := max(during.From, idle.Runnable())
	if idle.Is(record.EndedByTimer) {
		l = l.add(Piece{Interval: timeline.Interval{From: during.From, To: woke}, Park: record.ParkSleep, Doubt: 0.08})
		// Timers that came due in the first pass are waiting for the loop. One
		// that ran in a later pass came due at some moment in between.
		if passes(between[last+1:]) <= 1 {
			return l.behind(r, between, woke, 0.2)
		}
		return l
	}
	// No timer was due before the sleep's timeout. If that left little doubt about
	// the rest, it is the request's own, and the loop was late.
	due := min(idle.Start().Add(idle.Timeout()), during.To)
	l = l.add(Piece{Interval: timeline.Interval{From: during.From, To: due}, Park: record.ParkSleep, Doubt: 0.15})
	if passes(between[last+1:]) <= 2 {
		return l.behind(r, between, due, 0.3)
	}
	return l
}

// passes counts the polls among some turns.
func passes(list []turn) (n int) {
	for _, t := range list {
		if o := t.opens; o.idle.Record == nil && o.transfer.Record == nil && o.after.owner == nobody && t.Duration() > 0 {
			n++
		}
	}
	return n
}

// strayAnswer reports whether a turn read an answer that may be for any request.
func strayAnswer(t turn) bool {
	return t.opens.transfer.Record != nil && !t.opens.transfer.IsSend() && t.owner == nobody
}

// isWakeUpCall reports whether another thread or process ended a loop's sleep: a
// worker that has finished, say.
func isWakeUpCall(thread *timeline.Thread, idle record.Wait) bool {
	if idle.Kind() == record.Socket {
		socket := thread.Process.Timeline().Socket(idle.Object())
		return socket != nil && !socket.Local.IsValid() && socket.Peer() == ""
	}
	return idle.Kind() != record.UnknownObject
}

// behind covers the time from which the request was ready, and the loop busy.
func (l Lane) behind(r *Request, between []turn, ready record.Time, doubt float64) Lane {
	for _, t := range between {
		if t.From = max(t.From, ready); t.opens.idle.Record != nil {
			t.From = max(t.From, t.opens.idle.Runnable())
			l = l.Thread(r.Thread, t.Interval, doubt)
		} else {
			l = l.add(Piece{Interval: t.Interval, Thread: r.Thread, Park: record.ParkRunnable, Behind: t.trace, Doubt: doubt})
		}
	}
	return l
}
