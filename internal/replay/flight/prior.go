package flight

import (
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/wire"
)

const (
	// openingTurns is how many of a connection's exchanges may be its handshake.
	openingTurns     = 8
	exchangeCost     = 400
	maxExchangeBytes = 256 << 10
	// maxCacheBytes is the room for each of the three kinds of exchange.
	maxCacheBytes = 1 << 20
)

// exchange is a request to a peer and its reply. An exchange with no request is the peer's
// greeting.
type exchange struct {
	name           string
	local, peer    []byte
	request, reply []byte
	asked, replied time.Duration
	// Besides set-ups, two kinds of exchange are kept. atStart is set if the service had yet to
	// serve a client, and opening if the exchange may be part of its connection's handshake.
	atStart, opening bool
}

func (x *exchange) cost() int { return exchangeCost + len(x.request) + len(x.reply) }

// turnState is where a stream stands among its exchanges.
type turnState struct {
	// fromStart is set if the stream's first exchange was seen.
	fromStart bool
	turns     int
	// asking is set while a request has had no answer, and asked is when it was sent.
	asking bool
	asked  time.Duration
	// open is the current exchange, if it may be worth keeping.
	open *exchange
}

// exchangeCache keeps the latest exchange for each peer and request.
type exchangeCache struct {
	*simplelru.LRU[[2]string, *exchange]
	bytes int
}

func newExchangeCache() *exchangeCache {
	s := &exchangeCache{}
	s.LRU, _ = simplelru.NewLRU(math.MaxInt, func(_ [2]string, x *exchange) { s.bytes -= x.cost() })
	return s
}

func (s *exchangeCache) put(x *exchange) {
	key := [2]string{x.name, string(x.request)}
	s.Remove(key)
	s.Add(key, x)
	s.bytes += x.cost()
	for s.bytes > maxCacheBytes {
		s.RemoveOldest()
	}
}

// priorExchanges has the exchanges that a fresh process will repeat, however long before the window
// they were.
type priorExchanges struct {
	// setUps may be answered any number of times, and the others once.
	setUps, openings *exchangeCache
	start            []*exchange
	startBytes       int
}

func newPriorExchanges() *priorExchanges {
	return &priorExchanges{setUps: newExchangeCache(), openings: newExchangeCache()}
}

// take follows a stream's events, in their order.
func (a *priorExchanges) take(c *stream, e event, starting bool) {
	t := &c.turn
	if c.Role != recording.Dialed || len(e.data) == 0 {
		return
	}
	if asks := e.op == recording.Sent; asks && !t.asking || !asks && t.turns == 0 && t.fromStart {
		a.finish(c)
		t.turns++
		opening := t.fromStart && t.turns <= openingTurns && !wire.IsHTTP(e.data)
		if starting || opening || wire.MaySetUp(e.data) {
			t.open = &exchange{name: c.Name, local: c.Local, peer: c.Peer, asked: e.time, atStart: starting, opening: opening}
		}
	}
	t.asking = e.op == recording.Sent
	if t.asking {
		t.asked = e.time
	}
	if x := t.open; x == nil {
		return
	} else if x.cost()+len(e.data) > maxExchangeBytes {
		t.open = nil
	} else if t.asking {
		x.request, x.asked = append(x.request, e.data...), e.time
	} else {
		x.reply, x.replied = append(x.reply, e.data...), e.time
	}
}

// finish ends a stream's current exchange, and keeps it if a fresh process may repeat it.
func (a *priorExchanges) finish(c *stream) {
	x := c.turn.open
	c.turn.open = nil
	switch {
	case x == nil || len(x.reply) == 0:
	case x.isReusable():
		a.setUps.put(x)
	case x.atStart && a.startBytes+x.cost() <= maxCacheBytes:
		a.start, a.startBytes = append(a.start, x), a.startBytes+x.cost()
	case x.opening:
		a.openings.put(x)
	}
}

func (x *exchange) isReusable() bool { return len(x.request) == 0 || wire.IsSetUp(x.request) }

// all returns the kept exchanges, and the open ones that would be kept if they ended now.
func (a *priorExchanges) all(streams map[uint64]*stream) []exchange {
	var list []exchange
	for _, x := range append(append(a.setUps.Values(), a.openings.Values()...), a.start...) {
		list = append(list, *x)
	}
	for _, c := range streams {
		if x := c.turn.open; x != nil && len(x.reply) > 0 && (x.atStart || x.opening || x.isReusable()) {
			list = append(list, *x)
		}
	}
	return list
}
