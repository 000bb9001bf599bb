package lane

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxDials bounds the slow connects that one span is compared with.
const maxDials = 64

// WithDials adds the slow connects of a request that does not block a thread while it connects.
// A connect moves no bytes, and is often left to another task. So only its start, its end and the
// first bytes sent after it tell whose it was. calls are the request's client spans.
func (l Lane) WithDials(p *timeline.Process, span timeline.Interval, trace [16]byte, calls []timeline.Interval) Lane {
	dials := p.Dials()
	first := dials.Search(span.From)
	for i := first; i < min(dials.Len(), first+maxDials) && dials.Time(i) <= span.To.Add(HandOff); i++ {
		dial := record.Connection{Record: dials.At(i)}
		during := timeline.Of(dial.Record)
		if during.From < span.From {
			continue
		}
		inCall := slices.ContainsFunc(calls, func(c timeline.Interval) bool {
			return c.From <= during.From && during.From.Sub(c.From) < SlowHandOff && c.To.Add(HandOff) >= during.To
		})
		wait := Piece{Interval: during.Clip(span), Park: record.ParkNetwork, Socket: dial.Socket()}
		switch opener, traced := firstTrace(p.Timeline().Socket(dial.Socket())); {
		case traced && opener == trace:
			wait.Rule = connectByTraceparent
			l.nameSocketAfter(wait.To, dial.Socket())
		case traced || !l.isFreeIn(wait.Interval, inCall):
			continue
		case l.runsNear(during.From, span) && (inCall || l.runsNear(during.To, span)):
			wait.Rule = connectByTiming
		default:
			continue
		}
		before := slices.Clone(l).Clip(timeline.Interval{From: span.From, To: wait.From})
		l = append(before.Add(wait), l.Clip(timeline.Interval{From: wait.To, To: span.To})...)
	}
	return l
}

// nameSocketAfter gives a socket to the piece that follows a moment, if that is a wait for the network with none.
func (l Lane) nameSocketAfter(at record.Time, socket record.Object) {
	next := slices.IndexFunc(l, func(p Piece) bool { return p.To > at })
	if next >= 0 && l[next].Park == record.ParkNetwork && l[next].Socket == 0 {
		l[next].Socket = socket
	}
}

// firstTrace returns the trace of the first request on a connection.
func firstTrace(s *timeline.Socket) (trace [16]byte, ok bool) {
	if s != nil && s.Transfers().Len() > 0 {
		trace, _, ok = record.Transfer{Record: s.Transfers().At(0)}.Traceparent()
	}
	return trace, ok
}

// isFreeIn reports whether the lane explains little of an interval. Inside a client span, a sleep
// explains nothing: it is the call's timeout.
func (l Lane) isFreeIn(during timeline.Interval, inCall bool) bool {
	var explained time.Duration
	for i := range l {
		if p := &l[i]; p.Park != record.ParkChannel && (p.Park != record.ParkNetwork || p.Socket != 0) && (p.Park != record.ParkSleep || !inCall) {
			explained += p.Clip(during).Duration()
		}
	}
	return explained < rule.Part(maxExplainedShare, during.Duration())
}

// runsNear reports whether the request was on a CPU within [HandOff] of a moment.
func (l Lane) runsNear(at record.Time, span timeline.Interval) bool {
	near := timeline.Around(at, HandOff)
	return near.Contains(span.From) || near.Contains(span.To) ||
		slices.ContainsFunc(l, func(p Piece) bool { return p.IsRun() && p.Overlaps(near) })
}
