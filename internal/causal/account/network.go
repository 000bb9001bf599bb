package account

import (
	"cmp"
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxEvents bounds the events of a connection that one wait is compared with.
const maxEvents = 256

// peerCause is the cause of a wait for bytes from a socket.
func peerCause(t *timeline.Timeline, socket record.Object) cause.Cause {
	if s := t.Socket(socket); s != nil && s.IsDNS {
		return cause.NetDNS
	}
	return cause.NetPeer
}

// connectionDelay is a stretch in which a connection, and not the peer, held a wait up.
type connectionDelay struct {
	timeline.Interval
	cause cause.Cause
}

// chargeWait charges time spent blocked. A wait on a socket is cut up by what its connection was doing meanwhile.
func (a *Account) chargeWait(e Entry) {
	socket := a.Timeline.Socket(e.Object)
	if e.Kind != record.Socket || socket == nil || e.Cause.State() != cause.Network || e.Time < minDelayedWait {
		a.charge(e.Cause.State(), e)
		return
	}
	a.delays = a.delays[:0]
	if e.Cause == cause.NetConnect {
		e.Cause = whyNotOpen(socket, e.To)
	} else {
		a.findDelays(socket, e, true)
		if other := socket.OtherEnd(); other != nil {
			a.findDelays(other, e, false)
			a.findHeldAnswer(other, e)
		}
	}
	slices.SortStableFunc(a.delays, func(x, y connectionDelay) int { return cmp.Compare(x.From, y.From) })
	rest := e.Interval
	part := func(to record.Time, why cause.Cause) {
		p := e
		p.Interval = timeline.Interval{From: rest.From, To: to}.Clip(rest)
		p.Time, p.Cause, p.TimedOut = p.Duration(), why, e.TimedOut && p.To == e.To
		if why != e.Cause {
			p.Culprit = record.Party{}
		}
		a.charge(cause.Network, p)
		rest.From = p.To
	}
	for _, d := range a.delays {
		part(d.From, e.Cause)
		part(d.To, d.cause)
	}
	part(rest.To, e.Cause)
}

// findDelays notes the delays that one end of a connection had during a wait. own is set for the waiter's end.
func (a *Account) findDelays(s *timeline.Socket, e Entry, own bool) {
	events := s.Events()
	first := events.Search(e.From)
	for i := first; i < min(events.Len(), first+maxEvents); i++ {
		event := record.Connection{Record: events.At(i)}
		d := connectionDelay{Interval: timeline.Of(event.Record)}
		switch kind := event.Event(); {
		case kind == record.Opened && own:
			d.cause = whyNotOpen(s, d.To)
		case kind == record.Accepted && !own:
			d.cause = cause.NetAcceptQueue
			if d.Duration() == 0 {
				d.From = 0 // a Unix socket is queued as it connects
			}
		case kind == record.Nagled:
			d.cause = cause.NetNagle
		case kind == record.WindowShut && own:
			d.From, d.cause = max(d.From, lastTransfer(s, d.To)), cause.NetBackpressure
		case kind == record.Resent:
			d = resent(s, i)
			if d.cause == cause.Unknown {
				continue
			}
			// A wait that gave up before the next retransmit was due was still waiting for the lost segment.
			gaveUp := e.Wait.Record != nil && e.Wait.Is(record.EndedByTimer)
			if gaveUp && e.To.Sub(d.To) < retransmitBackoff*d.Duration() {
				d.To = max(d.To, e.To)
			}
		default:
			continue
		}
		if d.From < e.To {
			a.delays = append(a.delays, d)
		}
	}
}

// findHeldAnswer notes the delay of a wait that ended when the peer's last send, which was held for an ACK, arrived.
// The peer's socket reports that delay only at its next receive, which may never come.
func (a *Account) findHeldAnswer(peer *timeline.Socket, e Entry) {
	transfers := peer.Transfers()
	i := transfers.Search(e.To)
	if i == 0 || e.Cause != cause.NetPeer || e.Wait.Record != nil && e.Wait.Is(record.EndedByTimer) {
		return
	}
	// A send is recorded as it returns, which is after it has woken the waiter.
	if i < transfers.Len() && (record.Transfer{Record: transfers.At(i)}).IsSend() && transfers.Time(i).Sub(e.To) <= maxReadDelay {
		return
	}
	if last := (record.Transfer{Record: transfers.At(i - 1)}); last.IsNagled() && e.To.Sub(last.End()) <= maxAckDelay {
		a.delays = append(a.delays, connectionDelay{timeline.Interval{From: last.End(), To: e.To}, cause.NetNagle})
	}
}

// lastTransfer is when a socket was last used before a moment, or 0. The probes' own
// note of when a delay began may be left from an earlier exchange.
func lastTransfer(s *timeline.Socket, before record.Time) record.Time {
	if i := s.Transfers().Search(before); i > 0 {
		return s.Transfers().Time(i - 1)
	}
	return 0
}

// resent returns the delay that ends with a retransmit, which is the socket's i-th event. It begins when
// the segment was first sent, at the latest. The delay is empty for a SYN, which whyNotOpen covers.
func resent(s *timeline.Socket, i int) connectionDelay {
	d := connectionDelay{Interval: timeline.Of(s.Events().At(i)), cause: cause.NetRetransmit}
	if last := lastTransfer(s, d.To); last != 0 && (d.Duration() == 0 || last > d.From) {
		d.From = last
	} else if d.Duration() == 0 {
		return connectionDelay{}
	}
	if i > 0 && (record.Connection{Record: s.Events().At(i - 1)}).Event() == record.Overflowed && s.Events().Time(i-1) == d.To {
		d.cause = cause.NetAcceptQueue
	}
	return d
}

// whyNotOpen says why a connect was slow, by the socket's events up to its opening. It looks past
// until, the end of the wait, because a wait can be cut short before the retransmit that explains it.
func whyNotOpen(s *timeline.Socket, until record.Time) cause.Cause {
	why, events := cause.NetConnect, s.Events()
	for i := range min(events.Len(), maxEvents) {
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

// isCostOfTrips reports whether an entry among many quick calls would shrink with their number: the wait for an
// answer, the work of making a call, and a brief wait for a turn after one.
func (a *Account) isCostOfTrips(e *Entry) bool {
	peer := a.Timeline.Socket(a.piece.Trips)
	switch e.Cause {
	case cause.NetPeer:
		s := a.Timeline.Socket(e.Object)
		return s != nil && s.HasSamePeer(peer)
	case cause.CPUUser, cause.CPUSyscall:
		return true
	case cause.LockFutex, cause.RuntimeScheduler:
		return e.Time < lane.SlowHandOff
	case cause.CPUContention:
		return e.Culprit == record.Party{} || e.Thread != nil && e.Culprit.PID == e.Thread.Process.PID || e.Culprit.Name() == peer.PeerParty().Name()
	default:
		return false
	}
}
