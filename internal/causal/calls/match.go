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
	by := byTiming
	if best.last.carries(s) {
		by = byTraceparent
	} else if !best.isPrompt {
		by = byEnd
	}
	for x, more := best.last, true; more && x.sent >= best.first.sent; x, more = x.previous() {
		e.addOwn(x, by)
	}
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
	for p := range lane.PiecesOf(reader, between) {
		if p.IsIdle() {
			return false
		}
	}
	return s.IsClient || between.Duration() <= maxEpilogue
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

// fit says how well a span fits an exchange.
type fit struct {
	// isTight is set for a client span that began just before the send.
	isTight bool
	misfit  time.Duration
}

func fitOf(s *Span, x *exchange) fit {
	lead, lag := max(0, x.sent.Sub(s.From)-s.Slack/2), (s.To.Sub(x.read()) + s.Slack/2).Abs()
	if s.IsClient && lead <= s.Slack/2+max(lane.HandOff, reachOf(s.Duration())/2) {
		return fit{true, lead + lag}
	}
	return fit{false, lag}
}

func (f fit) isBetter(other fit) bool {
	if f.isTight != other.isTight {
		return f.isTight
	}
	return f.misfit < other.misfit
}

// ownerOf returns the span that fits an exchange best, among those that end soon after its answer.
func (e *Explainer) ownerOf(x *exchange) (owner Span, best fit, found bool) {
	if e.Others == nil || x.answer.Record == nil {
		return owner, best, false
	}
	for s := range e.Others.EndingIn(timeline.Interval{From: x.read().Add(-maxSlack), To: x.read().Add(max(maxEpilogue, reachOf(x.read().Sub(x.sent))))}) {
		if s.From > x.sent || s.To.Add(s.Slack) < x.read() {
			continue
		}
		if f := fitOf(&s, x); (f.isTight || f.misfit <= maxEpilogue) && (!found || f.isBetter(best)) {
			owner, best, found = s, f, true
		}
	}
	return owner, best, found
}

// isAnothers reports whether an exchange fits another request better than it fits a span.
func (e *Explainer) isAnothers(s *Span, x *exchange) bool {
	if e.Others == nil {
		return e.isRelayedElsewhere(x)
	}
	owner, theirs, found := e.ownerOf(x)
	if !found || owner.Trace == s.Trace {
		return false
	}
	// Any span may end by chance just after a quick exchange.
	return theirs.isBetter(fitOf(s, x)) && (theirs.isTight || !s.IsClient || x.read().Sub(x.sent) >= maxEpilogue)
}

// isRelayedElsewhere reports whether the thread that read an exchange's answer then replied at once to another client.
func (e *Explainer) isRelayedElsewhere(x *exchange) bool {
	if x.answer.Record == nil || e.Process.Thread(x.answer.TID()) == nil {
		return false
	}
	list := e.Process.Thread(x.answer.TID()).Transfers()
	i := list.Search(x.read() + 1)
	if i == list.Len() || list.Time(i) >= e.To || list.Time(i).Sub(x.read()) > lane.HandOff {
		return false
	}
	next := transferAt(list, i)
	s := e.timeline().Socket(next.Socket())
	return next.IsSend() && s != nil && s.Serves && s.Object != e.Inbound && e.To.Sub(x.read()) > lane.HandOff
}
