package account

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// mostEvents bounds those of a connection that one wait is compared with.
const mostEvents = 256

const dnsPort = 53

func (a *Account) forPeer(socket record.Object) cause.Cause {
	if s := a.Timeline.Socket(socket); s != nil && s.Remote.Port() == dnsPort {
		return cause.NetDNS
	}
	return cause.NetPeer
}

// hindrance is a stretch in which a connection, and not the peer, held things up.
type hindrance struct {
	timeline.Interval
	cause cause.Cause
}

// bookWait books time spent blocked. That on a socket is cut by what its
// connection was doing.
func (a *Account) bookWait(e Entry) {
	socket := a.Timeline.Socket(e.Object)
	if e.Kind != record.Socket || socket == nil || e.Cause.State() != cause.Network || e.Time < time.Millisecond {
		a.book(e.Cause.State(), e)
		return
	}
	a.hindrances = a.hindrances[:0]
	if e.Cause == cause.NetConnect {
		e.Cause = whyNotOpen(socket, e.To)
	} else {
		a.hinder(socket, e, true)
		if mate := socket.Mate(); mate != nil {
			a.hinder(mate, e, false)
		}
	}
	slices.SortStableFunc(a.hindrances, func(x, y hindrance) int { return cmp.Compare(x.From, y.From) })
	rest := e.Interval
	part := func(to record.Time, why cause.Cause) {
		p := e
		p.Interval = timeline.Interval{From: rest.From, To: to}.Clip(rest)
		if p.Time, p.Cause = p.Duration(), why; why != e.Cause {
			p.Culprit = record.Party{}
		}
		a.book(cause.Network, p)
		rest.From = p.To
	}
	for _, h := range a.hindrances {
		part(h.From, e.Cause)
		part(h.To, h.cause)
	}
	part(rest.To, e.Cause)
}

// hinder notes the hindrances of a wait on one end of its connection.
func (a *Account) hinder(s *timeline.Socket, e Entry, own bool) {
	events := s.Events()
	first := events.Search(e.From)
	for i := first; i < min(events.Len(), first+mostEvents); i++ {
		event := record.Connection{Record: events.At(i)}
		h := hindrance{Interval: timeline.Of(event.Record)}
		switch kind := event.Event(); {
		case kind == record.Opened && own:
			h.cause = whyNotOpen(s, h.To)
		case kind == record.Accepted && !own:
			if h.cause = cause.NetAcceptQueue; h.Duration() == 0 {
				h.From = 0 // a Unix socket is queued as it connects
			}
		case kind == record.Nagled:
			h.cause = cause.NetNagle
		case kind == record.WindowShut && own:
			h.From, h.cause = max(h.From, lastTransfer(s, h.To)), cause.NetBackpressure
		case kind == record.Resent:
			if h = resent(s, i); h.cause == cause.Unknown {
				continue
			}
			// A wait that gave up before the next try was still waiting for this one.
			gaveUp := e.Wait.Record != nil && e.Wait.Is(record.EndedByTimer)
			if gaveUp && e.To.Sub(h.To) < 2*h.Duration() {
				h.To = max(h.To, e.To)
			}
		default:
			continue
		}
		if h.From < e.To {
			a.hindrances = append(a.hindrances, h)
		}
	}
}

// lastTransfer is when a socket was last used before a moment, or 0. The probes' own
// note of when a hindrance began may be left from an earlier exchange.
func lastTransfer(s *timeline.Socket, before record.Time) record.Time {
	if i := s.Transfers().Search(before); i > 0 {
		return s.Transfers().Time(i - 1)
	}
	return 0
}

// resent covers the time from when a segment was first sent, at the latest, to its
// retransmit, which is the i-th event. A SYN's is left to the connect.
func resent(s *timeline.Socket, i int) hindrance {
	h := hindrance{Interval: timeline.Of(s.Events().At(i)), cause: cause.NetRetransmit}
	if last := lastTransfer(s, h.To); last != 0 && (h.Duration() == 0 || last > h.From) {
		h.From = last
	} else if h.Duration() == 0 {
		return hindrance{}
	}
	if i > 0 && (record.Connection{Record: s.Events().At(i - 1)}).Event() == record.Overflowed && s.Events().Time(i-1) == h.To {
		h.cause = cause.NetAcceptQueue
	}
	return h
}

// whyNotOpen says why a connect was slow, by the events up to its end. A wait that
// ends at a moment before that may only have been cut short.
func whyNotOpen(s *timeline.Socket, until record.Time) cause.Cause {
	why, events := cause.NetConnect, s.Events()
	for i := range min(events.Len(), mostEvents) {
		switch (record.Connection{Record: events.At(i)}).Event() {
		case record.Overflowed:
			return cause.NetAcceptQueue
		case record.Resent:
			why = cause.NetRetransmit
		case record.Opened:
			return why
		default:
			if events.Time(i) > until {
				return why
			}
		}
	}
	return why
}
