package lane

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// mostDials bounds the slow connects that one span is compared with.
const mostDials = 64

// WithDials adds the slow connects of a goroutine, or of a request on an event
// loop. A connect moves no bytes, and is often left to another goroutine, so only
// its moments and what is first sent after it tell whose it was.
func (l Lane) WithDials(p *timeline.Process, span timeline.Interval, trace [16]byte, calls []timeline.Interval) Lane {
	dials := p.Dials()
	first := dials.Search(span.From)
	for i := first; i < min(dials.Len(), first+mostDials) && dials.Time(i) <= span.To.Add(handOff); i++ {
		dial := record.Connection{Record: dials.At(i)}
		during := timeline.Of(dial.Record)
		if during.From < span.From {
			continue
		}
		inCall := slices.ContainsFunc(calls, func(c timeline.Interval) bool {
			return c.From <= during.From && during.From.Sub(c.From) < slowHandOff && c.To.Add(handOff) >= during.To
		})
		wait := Piece{Interval: during.Clip(span), Park: record.ParkNetwork, Socket: dial.Socket(), Doubt: 0.03}
		switch opener, traced := firstTrace(p.Timeline().Socket(dial.Socket())); {
		case traced && opener == trace:
			if next := slices.IndexFunc(l, func(p Piece) bool { return p.To > wait.To }); next >= 0 && l[next].Park == record.ParkNetwork && l[next].Socket == 0 {
				l[next].Socket = dial.Socket()
			}
		case traced || !l.isFreeIn(wait.Interval, inCall):
			continue
		case l.runsNear(during.From, span) && (inCall || l.runsNear(during.To, span)):
			wait.Doubt = 0.15
		default:
			continue
		}
		before := slices.Clone(l).Clip(timeline.Interval{From: span.From, To: wait.From})
		l = append(before.add(wait), l.Clip(timeline.Interval{From: wait.To, To: span.To})...)
	}
	return l
}

// firstTrace returns the trace of the first request on a connection.
func firstTrace(s *timeline.Socket) (trace [16]byte, ok bool) {
	if s != nil && s.Transfers().Len() > 0 {
		trace, _, ok = record.Transfer{Record: s.Transfers().At(0)}.Traceparent()
	}
	return trace, ok
}

// isFreeIn reports whether the lane knows of nothing else for most of an interval.
// In a call, what seems a sleep is the call's timeout.
func (l Lane) isFreeIn(during timeline.Interval, inCall bool) bool {
	var taken time.Duration
	for i := range l {
		if p := &l[i]; (p.Park != record.ParkNetwork || p.Socket != 0) && (p.Park != record.ParkSleep || !inCall) {
			taken += p.Clip(during).Duration()
		}
	}
	return 4*taken < during.Duration()
}

// runsNear reports whether the request was on a CPU within a hand-off of a moment.
func (l Lane) runsNear(at record.Time, span timeline.Interval) bool {
	near := timeline.Interval{From: at.Add(-handOff), To: at.Add(handOff)}
	return near.Contains(span.From) || near.Contains(span.To) || slices.ContainsFunc(l, func(p Piece) bool {
		return p.Slice != nil && p.Slice.Type() == record.TypeRun && p.Overlaps(near)
	})
}
