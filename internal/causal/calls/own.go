package calls

import (
	"cmp"
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// maxExchanges bounds the exchanges of one request.
	maxExchanges = 4096
	// maxMatched bounds the client spans that are matched with exchanges by their times.
	maxMatched = 48
)

// findExchanges lists the request's own exchanges: those that its actor made, and those that fit its client spans.
func (e *Explainer) findExchanges() {
	e.findInLane()
	if e.isLong(e.freeIn(e.Interval, e.isInferred)) {
		e.findByTraceparent()
		e.findByTiming()
	}
	e.sortOwn()
	if isShared(e.Actor) && len(e.own) > 0 && (len(e.clients) >= minRoundTrips || len(e.own) >= minRoundTrips || e.endsSeries(e.own[0])) {
		e.extendSeries(e.busiestPeer())
		e.sortOwn()
	}
}

func (e *Explainer) sortOwn() {
	slices.SortStableFunc(e.own, func(a, b exchange) int { return cmp.Compare(a.sent, b.sent) })
	e.own = slices.CompactFunc(e.own, func(a, b exchange) bool { return a.sent == b.sent && a.socket == b.socket })
}

func (e *Explainer) addOwn(x exchange, by *rule.Rule) {
	if len(e.own) < maxExchanges {
		x.rule = by
		e.own = append(e.own, x)
	}
}

// findInLane adds the exchanges that began while the request had a thread, and those that it is known to have awaited.
// A loop's turns are too unsure for that.
func (e *Explainer) findInLane() {
	for i := range e.lane {
		p := &e.lane[i]
		if e.OnLoop && (p.Slice == nil || p.Thread == e.Actor.Thread) {
			continue
		}
		if p.IsRun() {
			e.findInRun(p)
		} else if s := e.timeline().Socket(p.Socket); p.Park == record.ParkNetwork && s != nil && !s.Serves {
			if x, ok := exchangeBefore(s, p.To); ok && x.sent >= e.From {
				e.addOwn(x, nil)
			}
		}
	}
}

func (e *Explainer) findInRun(p *lane.Piece) {
	list := p.Thread.Transfers()
	for i := list.Search(p.From); i < list.Len() && list.Time(i) <= p.To && len(e.own) < maxExchanges; i++ {
		t := transferAt(list, i)
		if s := e.clientOf(t); s != nil && t.IsSend() {
			if x, ok := exchangeOf(s, t); ok && x.sent >= e.From {
				e.addOwn(x, nil)
			}
		}
	}
}

// findByTraceparent adds the exchanges that carry the id of one of the request's client spans. Without
// other spans to go by, it adds all that carry its trace's id.
func (e *Explainer) findByTraceparent() {
	sends := e.Process.Sends(e.Trace)
	for i := sends.Search(e.From); i < sends.Len() && sends.Time(i) <= e.To && len(e.own) < maxMatched; i++ {
		t := transferAt(sends, i)
		_, id, _ := t.Traceparent()
		s := e.clientOf(t)
		if s == nil || e.Others != nil && !slices.ContainsFunc(e.clients, func(c Span) bool { return c.ID == id }) {
			continue
		}
		if x, ok := exchangeOf(s, t); ok {
			e.addOwn(x, byTraceparent)
		}
	}
}

// findByTiming matches client spans with exchanges, the latest first. A request that has no client
// spans, and no thread of its own, is matched itself.
func (e *Explainer) findByTiming() {
	if len(e.clients) == 0 && len(e.own) == 0 && isShared(e.Actor) {
		e.match(&e.Span)
		return
	}
	matched, isMany := 0, len(e.clients) >= minRoundTrips
	for i := len(e.clients) - 1; i >= 0; i-- {
		c := &e.clients[i]
		free := e.freeIn(c.Interval, e.isInferred)
		if (e.isLong(free) || e.followsWait(i)) && matched < 2*maxMatched || matched < maxMatched && 2*free > c.Duration() && (isMany || isShared(e.Actor)) {
			matched++
			if !slices.ContainsFunc(e.own, func(x exchange) bool { return x.carries(c) }) {
				e.match(c)
			}
		}
	}
}

// followsWait reports whether the i-th client span of a request on a loop comes after a long wait for something unknown.
func (e *Explainer) followsWait(i int) bool {
	gap := timeline.Interval{From: e.From, To: e.clients[i].From}
	if i > 0 {
		gap.From = e.clients[i-1].To
	}
	return e.OnLoop && !e.clients[i].Acquires && gap.To > gap.From && e.isLong(e.freeIn(gap, e.mayPrecedeCall))
}

// carries reports whether the exchange's request had a span's id.
func (x *exchange) carries(s *Span) bool {
	_, id, ok := x.traceparent()
	return ok && id == s.ID
}

// addExchanges covers the waits for the answers of the request's exchanges. Where several are open at once,
// the time goes to the one that was answered last.
func (e *Explainer) addExchanges() {
	awaited := slices.DeleteFunc(slices.Clone(e.own), func(x exchange) bool { return x.isBlocking() && e.Actor.Task == 0 || !e.awaits(&x) })
	slices.SortStableFunc(awaited, func(a, b exchange) int { return cmp.Compare(b.read(), a.read()) })
	rest := e.Interval
	for _, x := range awaited {
		wait := lane.Piece{Interval: timeline.Interval{From: x.sent, To: x.ready()}.Clip(rest), Park: record.ParkNetwork, Socket: x.socket.Object, Rule: x.rule}
		if x.read() > e.To.Add(e.Slack+lane.HandOff) && x.rule == byTiming {
			wait.Rule = unansweredByTiming
		}
		e.found = append(e.found, wait)
		e.dropGuessedTurns(wait.Interval)
		if x.answer.Record != nil {
			e.addUnread(timeline.Interval{From: x.ready(), To: x.read()}.Clip(rest), e.Process.Thread(x.answer.TID()))
		}
		rest.To = rest.Clamp(x.sent)
	}
	e.overlay(e.isInferred)
}

// dropGuessedTurns takes from the request the turns of its loop in a wait for an answer, if it had little of that time.
// They are more likely other requests' than its own, and it would have waited as long without them.
func (e *Explainer) dropGuessedTurns(wait timeline.Interval) {
	if !e.OnLoop || wait.Duration() < lane.SlowHandOff || 2*e.freeIn(wait, e.isInferred) < wait.Duration() {
		return
	}
	for p := range e.piecesIn(wait) {
		if p.Thread == e.Actor.Thread && p.From >= wait.From && p.To <= wait.To {
			*p = lane.Piece{Interval: p.Interval, Park: record.ParkChannel}
		}
	}
}

// isBlocking reports whether the request's own thread both sent it and read its answer, so that the thread's waits tell all.
func (x *exchange) isBlocking() bool {
	return x.rule == nil && x.send.Record != nil && x.answer.Record != nil && x.send.TID() == x.answer.TID()
}

// awaits reports whether the request was waiting for an exchange, and did not only start it. A thread or a
// task that blocks meanwhile must go on soon after one of its answers, or give up.
func (e *Explainer) awaits(x *exchange) bool {
	wait := e.longestIn(x.interval(), isOpen)
	if wait == nil || 2*wait.Clip(x.interval()).Duration() < x.interval().Clip(e.Interval).Duration() || timesOut(wait) {
		return true
	}
	resumed := before(blockedUntil(wait).Add(lane.HandOff), lane.HandOff+lane.SlowHandOff)
	return wait.Clip(x.interval()).To >= e.To.Add(-lane.SlowHandOff) && e.Failed ||
		slices.ContainsFunc(e.own, func(x exchange) bool { return resumed.Contains(x.ready()) || resumed.Contains(x.read()) })
}

// addUnread covers the time in which an answer lay unread, or a request unsent, because of the thread that was to move it.
func (e *Explainer) addUnread(during timeline.Interval, thread *timeline.Thread) {
	if thread != nil && during.Duration() >= minUnread {
		e.found = append(e.found, e.behind(thread, during)...)
	}
}
