package calls

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// An exchange with no traceparent, such as a database's, is tied to a span by its times. The span began just before the send, and
// ended just after the answer. Where the span includes a wait for its connection, only the end fits.

// maxSeries bounds the exchanges in a row on one socket that are taken for one span's.
const maxSeries = 2048

// series is some exchanges in a row on one socket.
type series struct {
	first, last exchange
	// isPrompt is set if the first was sent as the span began.
	isPrompt bool
	// misfit is the span's time before the first send and after the last answer.
	misfit time.Duration
	// awaited is the time in which any of them was open.
	awaited time.Duration
}

// match adds the exchanges that fit a span best.
func (e *Explainer) match(s *Span) {
	if e.mayAwaitStream(s) {
		return
	}
	best, ok := e.answered(s)
	if !ok || !best.isPrompt {
		if c, found := e.begun(s); found {
			best, ok = c, true
		}
	}
	if !ok {
		if x, found := e.pipelined(s); found {
			e.addOwn(x, behindOthers)
		}
		return
	}
	if !s.mayUse(best.last.socket) {
		return
	}
	by := byTiming
	if best.last.carries(s) {
		by = byTraceparent
	} else if !best.isPrompt {
		by = byEnd
	}
	first, list := best.first, best.last.socket.Transfers()
	if s.IsClient && list.Count(timeline.Interval{From: first.sent, To: best.last.sent}) >= 2*(minRoundTrips-1) {
		// One call, among others on its connection, looks just like that.
		first.answer = best.last.answer
		e.addOwn(first, by)
		return
	}
	for x, more := best.last, true; more && x.sent >= best.first.sent; x, more = x.previous() {
		e.addOwn(x, by)
	}
}

// mayAwaitStream reports whether goroutines were waiting for streams as a span began, whose own goroutine is not known. Other
// calls then begin and end with it on the same connection, whether or not it had been sent.
func (e *Explainer) mayAwaitStream(s *Span) bool {
	if !e.Process.IsGo || s.Actor.Task != 0 {
		return false
	}
	for _, seen := range e.Process.Passes() {
		first := seen.Search(s.From)
		for i := first; i < min(seen.Len(), first+maxParts) && seen.Time(i) < s.To; i++ {
			if (record.Sighting{Record: seen.At(i)}).Awaits().IsForStream() {
				return true
			}
		}
	}
	return false
}

// answered returns the series whose last answer ended a span.
func (e *Explainer) answered(s *Span) (best series, found bool) {
	window := before(s.To.Add(s.Slack+1), s.Slack+reachOf(s.Duration())).Clip(timeline.Interval{From: s.From, To: record.MaxTime})
	for _, t := range e.transfersIn(window, isAnswer) {
		socket := e.clientOf(t)
		if socket == nil || socket.IsDNS || !e.mayRead(s, t) {
			continue
		}
		last, ok := exchangeOf(socket, t)
		if !ok {
			continue
		}
		if last.read() >= window.To {
			last.answer = t // the socket carries other requests' answers too
		}
		if last.carries(s) {
			return series{first: last, last: last, isPrompt: true}, true
		}
		if c, ok := e.seriesEndingWith(s, last); ok && (!found || c.isBetter(&best)) {
			best, found = c, true
		}
	}
	if found && !best.isPrompt && !e.endsWith(s, &best.last) {
		return series{}, false
	}
	return best, found
}

// mayRead reports whether a receive may be a span's. A loop reads the answers of its own requests, unless it hands them to another.
func (e *Explainer) mayRead(s *Span, t record.Transfer) bool {
	return e.Others != nil || s.Actor.Thread == nil || s.Actor.Task != 0 || t.TID() == s.Actor.Thread.TID
}

func (c *series) isBetter(other *series) bool {
	switch {
	case c.isPrompt != other.isPrompt:
		return c.isPrompt
	case c.isPrompt:
		return c.misfit < other.misfit
	}
	return c.last.read() > other.last.read()
}

// seriesEndingWith returns the exchanges up to one that may be a span's, if that one may be.
// A client span that began with a send on a free connection needs no comparison with others: if it is mistaken for one that
// began and ended at the same moments, the two waited alike.
func (e *Explainer) seriesEndingWith(s *Span, last exchange) (series, bool) {
	if s.IsClient {
		if c, ok := e.longestSeries(s, last, false); ok && c.isPrompt && c.first.sent.Sub(s.From) <= s.Slack+lane.HandOff && (c.first.sent == c.last.sent || 2*c.awaited >= s.Duration()) {
			return c, true
		}
	}
	return e.longestSeries(s, last, true)
}

func (e *Explainer) longestSeries(s *Span, last exchange, yieldsToOthers bool) (c series, ok bool) {
	fits := func(x *exchange) bool {
		if e.isOwnCallOfAnother(s, x) {
			return false
		}
		trace, _, isTraced := x.traceparent()
		if isTraced && s.Trace != [16]byte{} {
			return trace == s.Trace && !s.IsClient && x.sent >= s.From
		}
		return x.sent >= s.From.Add(-x.vagueness()) && (!yieldsToOthers || !e.isAnothers(s, x))
	}
	if !fits(&last) {
		return c, false
	}
	c = series{first: last, last: last, awaited: last.interval().Duration()}
	previous, hasPrevious := last.previous()
	for n := 0; hasPrevious && n < maxSeries && c.first.sent.Sub(previous.read()) <= lane.SlowHandOff && fits(&previous); n++ {
		c.first, c.awaited = previous, c.awaited+previous.interval().Duration()
		previous, hasPrevious = previous.previous()
	}
	delay := max(0, c.first.sent.Sub(s.From)-s.Slack)
	// A send that follows an answer which came after the span began may be that answer's doing.
	wasFree := !hasPrevious || previous.read() <= s.From.Add(s.Slack) || c.first.send.Record == nil
	c.isPrompt = wasFree && delay <= reachOf(s.Duration())+c.first.vagueness()
	c.misfit = delay + max(0, s.To.Sub(last.read()))
	return c, true
}

// isOwnCallOfAnother reports whether one thread or task both sent an exchange and read its answer, as a blocking driver
// does for its caller, while a span had another thread or task to itself.
func (e *Explainer) isOwnCallOfAnother(s *Span, x *exchange) bool {
	if isShared(s.Actor) {
		return false
	}
	sender, reader := actorOf(e.Process, x.send), actorOf(e.Process, x.answer)
	return !isShared(sender) && !sender.Is(s.Actor) && (reader.Thread != nil && sender.Is(reader) || x.answer.Record == nil && sender.Task == 0 && servesIn(sender.Thread, before(x.sent, maxHold)))
}

// vagueness is how far the time of the exchange's send may be off.
func (x *exchange) vagueness() time.Duration {
	if x.send.Record == nil {
		return 2 * maxTick
	}
	return 0
}

// endsWith reports whether nothing but an exchange's answer can have ended a span: no other event came between the two.
func (e *Explainer) endsWith(s *Span, x *exchange) bool {
	reader := e.Process.Thread(x.answer.TID())
	between := timeline.Interval{From: x.read(), To: s.To}
	if reader != s.Actor.Thread || s.Actor.Task != 0 {
		return between.Duration() <= lane.HandOff && s.IsClient
	}
	return (s.IsClient || between.Duration() <= maxEpilogue) && !sleepsIn(reader, between)
}

// begun returns the series that began with a client span and filled most of it, or that had no answer when the span ended.
func (e *Explainer) begun(s *Span) (found series, ok bool) {
	if !s.IsClient {
		return found, false
	}
	window := timeline.Interval{From: s.From, To: s.From.Add(s.Slack + reachOf(s.Duration()))}
	for _, t := range e.transfersIn(window, record.Transfer.IsSend) {
		socket := e.clientOf(t)
		if socket == nil || socket.IsDNS {
			continue
		}
		x, isKnown := exchangeOf(socket, t)
		if !isKnown || x.sent < s.From {
			continue
		}
		if x.carries(s) {
			return series{first: x, last: x, isPrompt: true}, true
		}
		if !ok && isAbandoned(s, &x) && !e.isOwnCallOfAnother(s, &x) {
			x.answer = record.Transfer{}
			found, ok = series{first: x, last: x, isPrompt: true}, true
		}
		_, _, isTraced := x.traceparent()
		previous, hasPrevious := x.previous()
		if ok || isTraced || hasPrevious && previous.read() > s.From.Add(s.Slack) || x.ready() < s.To.Add(-rule.Part(maxLagShare, s.Duration())) {
			continue
		}
		// A span that ends before its answer has given up.
		if x.ready() > s.To.Add(s.Slack) && (!s.Failed && !e.IsInFailure || x.sent.Sub(s.From) > s.Slack+lane.HandOff) || e.isOwnCallOfAnother(s, &x) || e.isAnothers(s, &x) {
			continue
		}
		found, ok = series{first: x, last: x, isPrompt: true}, true
	}
	return found, ok
}

// pipelined returns the call of a client span on a connection that carries many at once, as a Redis client's does. It was sent as the
// span began, behind a call that was still open, and the connection was read as the span ended.
func (e *Explainer) pipelined(s *Span) (x exchange, ok bool) {
	if !s.IsClient || s.Acquires || !e.OnLoop || slices.ContainsFunc(e.own, func(x exchange) bool { return s.Contains(x.sent) }) {
		return x, false
	}
	for _, t := range e.transfersIn(timeline.Interval{From: s.From, To: s.From.Add(s.Slack + lane.HandOff)}, record.Transfer.IsSend) {
		socket := e.clientOf(t)
		if socket == nil || !socket.IsStream {
			continue
		}
		list := socket.Transfers()
		sent, read := list.Search(t.End()), list.Search(s.To.Add(s.Slack+1))-1
		for read > sent && !isAnswer(transferAt(list, read)) && s.To.Sub(list.Time(read)) <= reachOf(s.Duration()) {
			read--
		}
		if read > sent && s.To.Sub(list.Time(read)) <= reachOf(s.Duration()) && sent > 0 && transferAt(list, sent-1).IsSend() {
			return exchange{socket: socket, send: t, sent: t.End(), answer: transferAt(list, read)}, true
		}
	}
	return x, false
}

// isAbandoned reports whether an exchange opened a connection that fell silent early in a failed span, and was closed with it. Under
// TLS, the handshake's answers would pass for the request's.
func isAbandoned(s *Span, x *exchange) bool {
	list := x.socket.Transfers()
	_, _, isTraced := x.traceparent()
	silence := timeline.Interval{From: s.From.Add(s.Duration() / 2), To: s.To.Add(-lane.SlowHandOff)}
	return s.Failed && !isTraced && x.isFirst() && silence.Duration() > 0 && list.Count(silence) == 0 &&
		list.Time(list.Len()-1) <= s.To.Add(s.Slack+lane.SlowHandOff)
}
