package calls

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// markRoundTrips marks the stretch in which the request made many quick calls in a row to one peer.
func (e *Explainer) markRoundTrips() {
	if len(e.own) == 0 {
		return
	}
	peer := e.busiestPeer()
	var stretch timeline.Interval
	var count int
	var awaited, longest time.Duration
	for i := range e.own {
		if x := &e.own[i]; x.socket.HasSamePeer(peer) && x.answer.Record != nil {
			if count == 0 {
				stretch.From = x.sent
			}
			d := x.ready().Sub(x.sent)
			count, stretch.To, awaited, longest = count+1, max(stretch.To, x.read()), awaited+d, max(longest, d)
		}
	}
	stretch = stretch.Clip(e.Interval)
	if count < minRoundTrips || longest > rule.Part(maxTripShare, stretch.Duration()) || awaited > time.Duration(count)*maxQuickTrip ||
		stretch.Duration()-awaited > time.Duration(count)*maxTripOverhead || e.isOneCall(stretch) {
		return
	}
	e.found = append(e.found, lane.Piece{Interval: stretch, Park: record.ParkNetwork, Socket: peer.Object, Rule: betweenTrips})
	e.overlay(func(p *lane.Piece) bool { return p.Slice == nil && e.isInferred(p) && p.Duration() < lane.SlowHandOff })
	for p := range e.piecesIn(stretch) {
		p.Trips = peer.Object
	}
}

// isOneCall reports whether a stretch of exchanges lies in one client span, and the answers were read by another goroutine than
// sent the requests. They are then the calls of many, which share a connection.
func (e *Explainer) isOneCall(stretch timeline.Interval) bool {
	x := &e.own[len(e.own)/2]
	sender, reader := actorOf(e.Process, x.send), actorOf(e.Process, x.answer)
	return sender.Task != reader.Task && e.isInClientSpan(stretch)
}

// busiestPeer returns a socket to the peer that has most of the request's exchanges, if any has.
func (e *Explainer) busiestPeer() (peer *timeline.Socket) {
	lead := 0
	for i := range e.own {
		switch s := e.own[i].socket; {
		case lead == 0:
			peer, lead = s, 1
		case s.HasSamePeer(peer):
			lead++
		default:
			lead--
		}
	}
	return peer
}

// extendSeries adds the exchanges that lead without a pause to the first that is known, on its socket. Only the latest
// client spans are matched, and the earliest may have gone in another batch.
func (e *Explainer) extendSeries(peer *timeline.Socket) {
	x := e.own[slices.IndexFunc(e.own, func(x exchange) bool { return x.socket.HasSamePeer(peer) })]
	if len(e.clients) >= minRoundTrips {
		x = e.commonestSocket(peer)
	}
	for len(e.own) < maxExchanges {
		previous, ok := x.previous()
		if !ok || previous.sent < e.From || x.sent.Sub(previous.read()) > maxTripPause || previous.ready().Sub(previous.sent) > maxTripPause {
			break
		}
		x = previous
		e.addOwn(x, byEnd)
	}
}

// endsSeries reports whether the request's first known exchange follows many quick ones on its socket, which began with the request
// and are no other request's. Their client spans went in an earlier batch, or the SDK dropped them.
func (e *Explainer) endsSeries(x exchange) bool {
	list, lead := x.socket.Transfers(), timeline.Interval{From: e.From, To: x.sent}
	trips := list.Count(lead) / 2
	if trips < minRoundTrips || !e.isLong(lead.Duration()) || lead.Duration() > time.Duration(trips)*(maxQuickTrip+maxTripOverhead) {
		return false
	}
	// The socket was far quieter just before the request than as it began.
	reach := min(lead.Duration(), maxTripPause)
	if minSurgeFactor*list.Count(before(e.From, reach)) >= list.Count(timeline.Interval{From: e.From, To: e.From.Add(reach)}) {
		return false
	}
	theirs := 0
	for n := range samples {
		if sample, ok := exchangeBefore(x.socket, partOf(lead, n).To); !ok || sample.sent < partOf(lead, n).From || e.isCallOfAnotherSpan(&sample) {
			theirs++
		}
	}
	return 2*theirs < samples
}

// commonestSocket returns the last exchange on the socket to a peer that has most of the request's. Among many requests'
// quick exchanges, some client spans fit the wrong ones.
func (e *Explainer) commonestSocket(peer *timeline.Socket) (last exchange) {
	counts := map[*timeline.Socket]int{}
	for _, x := range e.own {
		if x.socket.HasSamePeer(peer) {
			if counts[x.socket]++; counts[x.socket] >= counts[last.socket] {
				last = x
			}
		}
	}
	e.own = slices.DeleteFunc(e.own, func(x exchange) bool {
		return x.socket != last.socket && x.socket.HasSamePeer(peer) && 2*counts[last.socket] > maxMatched/2
	})
	return last
}

// Count returns how many round trips the last request that was explained made to the peer of a socket.
func (e *Explainer) Count(socket record.Object) (n int) {
	for i := range e.own {
		if s := e.timeline().Socket(socket); s != nil && e.own[i].socket.HasSamePeer(s) {
			n++
		}
	}
	return n
}

// Around returns a socket to the peer that the last request called both before a stretch and after it, or 0.
func (e *Explainer) Around(during timeline.Interval) record.Object {
	first := slices.IndexFunc(e.own, func(x exchange) bool { return x.sent >= during.To })
	if first > 0 && e.own[0].sent < during.From && e.own[first-1].socket.HasSamePeer(e.own[first].socket) {
		return e.own[first].socket.Object
	}
	return 0
}
