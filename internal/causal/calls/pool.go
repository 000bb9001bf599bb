package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// No pool is recognised by its library. A request waited for one if it went on to use a connection that
// another request had just finished with, and that others had held for all of the wait.

// maxHolds bounds the exchanges on one connection that a wait is compared with, the latest first.
const maxHolds = 96

// hold is a stretch in which one request had a connection.
type hold struct {
	timeline.Interval
	socket *timeline.Socket
	// actor is the holder, or the loop that it ran on. trace is zero if it is not known.
	actor lane.Actor
	trace [16]byte
	// since is when the holder's span began, if that is known.
	since record.Time
}

// holdsOf returns, in buffer's memory, the holds of a connection that overlap a wait, the latest first.
// It also returns the share of the wait that they cover, as far back as it has looked.
func (e *Explainer) holdsOf(buffer []hold, s *timeline.Socket, wait timeline.Interval) (holds []hold, share float64) {
	holds = buffer[:0]
	var unsure time.Duration
	x, ok := exchangeBefore(s, wait.To)
	for n := 0; ok; n++ {
		h := hold{Interval: x.interval(), socket: s, actor: actorOf(e.Process, x.send)}
		if x.answer.Record != nil && x.answer.Duration() > lane.SlowHandOff {
			unsure += timeline.Of(x.answer.Record).Clip(wait).Duration() // the whole process may have been stalled
		}
		if trace, _, isTraced := x.traceparent(); isTraced {
			h.trace = trace
		} else if owner, _, found := e.ownerOf(&x); found && (owner.Trace != e.Trace || !e.isAnothers(&e.Span, &x)) {
			h.trace, h.since = owner.Trace, owner.From
		}
		if last := len(holds) - 1; last >= 0 && holds[last].isBy(&h) {
			// The thread may have given the connection back between two requests.
			if later := &holds[last]; later.trace == [16]byte{} || h.trace != later.trace && (later.since == 0 || later.since > h.From) {
				unsure += timeline.Interval{From: h.To, To: holds[last].From}.Clip(wait).Duration()
			}
			holds[last].From = h.From
			if holds[last].trace == [16]byte{} {
				holds[last].trace = h.trace
			}
		} else {
			holds = append(holds, h)
		}
		if n == maxHolds {
			wait.From = max(wait.From, x.sent)
		}
		if x.sent <= wait.From {
			break
		}
		x, ok = x.previous()
	}
	var held time.Duration
	until := wait.To
	for _, h := range holds {
		if until.Sub(h.To) <= lane.HandOff { // the connection was on its way to the next holder
			h.To = until
		}
		held, until = held+h.Clip(wait).Duration(), h.From
	}
	return holds, float64(held-unsure) / float64(max(1, wait.Duration()))
}

// listHolds makes the holds of a connection the ones that a wait is blamed on, and returns their share of it.
func (e *Explainer) listHolds(s *timeline.Socket, wait timeline.Interval) (share float64) {
	e.holds, share = e.holdsOf(e.holds, s, wait)
	return share
}

// isBy reports whether an earlier hold is the same request's.
func (h *hold) isBy(earlier *hold) bool {
	if h.trace != [16]byte{} && earlier.trace != [16]byte{} {
		return h.trace == earlier.trace
	}
	return !isShared(h.actor) && !isShared(earlier.actor) && h.actor.Is(earlier.actor)
}

// addPoolWait explains a wait that ended as the request got a connection, if others held that until then. It reports
// whether they did. isAcquiring says that the wait is a client span that did nothing else.
func (e *Explainer) addPoolWait(s *timeline.Socket, wait timeline.Interval, isAcquiring bool) bool {
	if !s.IsStream || e.hidesNoPool(wait) {
		return false
	}
	blocked := e.longestIn(wait, isOpen)
	var waker lane.Actor
	if blocked != nil && 2*blocked.Clip(wait).Duration() > wait.Duration() {
		if waker = wakerOf(blocked); blocked.OnMutex {
			return false
		}
	}
	share := e.listHolds(s, wait)
	if len(e.holds) == 0 {
		return false
	}
	last, by := e.holds[0], handedOver
	switch isPrompt := last.To <= wait.To && wait.To.Sub(last.To) <= e.Slack+reachOf(wait.Duration()); {
	case waker.Thread != nil && !isShared(last.actor) && last.actor.Is(waker) && (isPrompt || len(e.Process.Clients(s)) > 1):
		if e.isUsedAlone(s, wait) {
			return false
		}
		by, e.holds[0].To = wokenByHolder, wait.To
	case last.trace == e.Trace && last.trace != [16]byte{} && 2*last.Clip(wait).Duration() > wait.Duration():
		return false
	case len(e.own) >= minRoundTrips && !slices.ContainsFunc(e.holds, func(h hold) bool { return h.Duration() > maxTripPause && h.trace != [16]byte{} }):
		return false // those may be the request's own earlier calls
	case isPrompt && isAcquiring && (share >= minSharedHeldShare || isOpenAt(s, wait.From) && (!e.OnLoop || !isBusy(e.Actor.Thread, wait))):
	case !isPrompt || share < minSharedHeldShare || share < minHeldShare && !e.isExhausted(s, wait) || e.isUsedAlone(s, wait):
		return false
	case e.hadRoom(s, wait, e.isHandedOver(last.To, wait.To)):
		return false
	}
	e.found = append(e.found, e.poolWait(wait, by))
	return true
}

// poolWait returns the piece for a wait, given the holds of one connection. It blames the longest of those, or an
// exchange on another connection to the same peer that was open for longer.
func (e *Explainer) poolWait(wait timeline.Interval, by *rule.Rule) lane.Piece {
	isLonger := func(a, b timeline.Interval) bool {
		// A hold that began long ago, and ended as the wait began, kept nobody waiting.
		return min(a.Clip(timeline.Interval{To: wait.To}).Duration(), 2*a.Clip(wait).Duration()) > min(b.Clip(timeline.Interval{To: wait.To}).Duration(), 2*b.Clip(wait).Duration())
	}
	longest := e.holds[0]
	for _, h := range e.holds[1:] {
		if isLonger(h.Interval, longest.Interval) {
			longest = h
		}
	}
	isNamed := func(h *hold) bool {
		return h.trace != [16]byte{} || !isShared(h.actor) && !e.OnLoop && e.Actor.Thread != nil
	}
	for _, other := range e.Process.Clients(longest.socket) {
		if 2*longest.Clip(wait).Duration() >= wait.Duration() && isNamed(&longest) {
			break
		}
		x, ok := exchangeBefore(other, wait.From.Add(wait.Duration()/2))
		if !ok || x.answer.Record == nil && other.Transfers().Search(x.sent+1) < other.Transfers().Len() {
			continue
		}
		rival, own := x.interval().Clip(wait).Duration(), longest.Clip(wait).Duration()
		if rival > minRivalFactor*own || !isNamed(&longest) && minRivalFactor*rival > own {
			if e.listHolds(other, timeline.Interval{From: x.sent, To: x.sent + 1}); len(e.holds) > 0 && (rival > minRivalFactor*own || isNamed(&e.holds[0])) {
				longest = e.holds[0]
			}
		}
	}
	if longest.trace == e.Trace {
		longest.trace = [16]byte{}
	}
	return lane.Piece{Interval: wait, Socket: longest.socket.Object, Readier: longest.actor, Behind: longest.trace, Rule: by}
}

// exhaustedPool returns the piece for a wait that timed out, if the connections to just one peer were held throughout.
func (e *Explainer) exhaustedPool(wait timeline.Interval) (piece lane.Piece, found bool) {
	if e.hidesNoPool(wait) {
		return piece, false
	}
	// A single connection may as well be any other client's, such as the SDK's own. So it counts only if no peer has several.
	var pools [minPoolSize + 1][]*timeline.Socket
	for clients := range e.Process.ClientsByPeer() {
		var held *timeline.Socket
		size, idle, isFull := 0, 0, false
		for _, s := range clients {
			x, ok := exchangeBefore(s, wait.To)
			switch {
			case !ok || !isOpenAt(s, wait.To) || x.answer.Record == nil && wait.From.Sub(x.sent) > maxHold:
			case (size < minPoolSize || !isFull && size < maxSiblings) && x.read() > wait.From && e.listHolds(s, wait) >= minHeldShare:
				held, size = cmp.Or(held, s), size+1
				isFull = isFull || e.isSought(s, wait.From.Add(wait.Duration()/2)) || size == 1 && !e.hadRoom(s, wait, false)
			default:
				idle++
			}
		}
		if size = min(size, minPoolSize); isFull && (size == minPoolSize || idle == 0 && !e.isExport(held) && !e.mayBeOwn(held, wait)) {
			pools[size] = append(pools[size], held)
		}
	}
	candidates := pools[minPoolSize]
	if len(candidates) == 0 {
		candidates = pools[1]
	}
	if len(candidates) != 1 {
		return piece, false
	}
	pool := candidates[0]
	e.listHolds(pool, wait)
	return e.poolWait(wait, heldThroughout), true
}

// mayBeOwn reports whether something was sent on a connection as a wait in a client span began. That may have been the span's own
// request, on a connection that carries many at once.
func (e *Explainer) mayBeOwn(s *timeline.Socket, wait timeline.Interval) bool {
	x, ok := exchangeBefore(s, wait.From.Add(e.Slack+lane.HandOff))
	return ok && e.isInClientSpan(wait) && !e.isAcquiring(wait) && x.sent >= wait.From
}

// Held appends what the holders of a connection did during a wait for it: they awaited its peer, and between two exchanges
// they did what between appends.
func Held(l lane.Lane, s *timeline.Socket, during timeline.Interval, between func(lane.Lane, lane.Actor, timeline.Interval) lane.Lane) lane.Lane {
	if s == nil {
		return l
	}
	var exchanges []exchange
	x, ok := exchangeBefore(s, during.To)
	for ; ok && len(exchanges) < maxHolds; x, ok = x.previous() {
		if exchanges = append(exchanges, x); x.sent <= during.From {
			break
		}
	}
	slices.Reverse(exchanges)
	for i, x := range exchanges {
		l = l.Add(lane.Piece{Interval: timeline.Interval{From: x.sent, To: x.ready()}.Clip(during), Park: record.ParkNetwork, Socket: s.Object})
		idle := timeline.Interval{From: x.read(), To: during.To}
		if i+1 < len(exchanges) {
			idle.To = exchanges[i+1].sent
		}
		if x.answer.Record == nil || idle.Clip(during).Duration() < max(minWait, rule.Part(minWaitShare, during.Duration())) {
			continue
		}
		if p := s.Transfers().Timeline().Process(x.answer.PID(), x.read()); p != nil {
			if holder := actorOf(p, x.answer); !isShared(holder) {
				l = between(l, holder, idle.Clip(during))
			}
		}
	}
	return l
}
