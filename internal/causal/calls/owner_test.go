package calls_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func serverSpan(trace byte, from, to time.Duration) calls.Span {
	return calls.Span{Interval: tt.During(from, to), Slack: ms, Trace: [16]byte{trace}}
}

func explainOn(loop *timeline.Thread, span calls.Span, others spans) lane.Lane {
	span.Actor = lane.Actor{Thread: loop}
	return new(calls.Explainer).Explain(nil, calls.Request{Span: span, Process: loop.Process, Inbound: ownClient, OnLoop: true, Others: others})
}

func timeIn(l lane.Lane, test func(lane.Piece) bool) (sum time.Duration) {
	for _, p := range l {
		if test(p) {
			sum += p.Duration()
		}
	}
	return sum
}

// A slow query and then a quick one use a connection. By a coarse clock, both requests end at the same moment.
func TestTheOrderOfRepliesSaysWhoseAQueryWas(t *testing.T) {
	queries := []call{{1, 90 * ms, 100*ms + 400*us}, {1, 100*ms + 440*us, 300 * ms}, {1, 300*ms + 30*us, 300*ms + 300*us}, {2, 80 * ms, 410 * ms}}
	own, other := serverSpan(1, 100*ms, 300*ms), serverSpan(2, 50*ms, 300*ms)
	isPool := func(p lane.Piece) bool { return p.Rule.Cause() == cause.LockPool }
	isPeer := func(p lane.Piece) bool { return p.Park == record.ParkNetwork }

	for _, known := range [][]calls.Span{{other, own}, {own}} {
		l := explainOn(loopMaking(queries, reply(otherClient, 300*ms+60*us), reply(ownClient, 300*ms+330*us)), own, spans{others: known})
		assert.InDelta(t, 200*ms, timeIn(l, isPool), float64(ms), "the quick query was its own, and %d spans have arrived", len(known))
	}
	l := explainOn(loopMaking(queries, reply(ownClient, 300*ms+60*us), reply(otherClient, 300*ms+330*us)), own, spans{others: []calls.Span{other, own}})
	assert.InDelta(t, 200*ms, timeIn(l, isPeer), float64(ms), "the slow query was its own")
}

// Only the last of a request's client spans came in its batch.
func TestQuickQueriesWithoutSpansAreRoundTripsIfTheyBeganWithTheRequest(t *testing.T) {
	series := func(from time.Duration) (list []call, client []calls.Span) {
		for at := from; at < 300*ms; at += ms {
			list = append(list, call{1, at + 300*us, at + 800*us})
			client = append(client, calls.Span{Interval: tt.During(at+200*us, at+900*us), Trace: [16]byte{2}, IsClient: true})
		}
		return list, client
	}
	own, others := series(100 * ms)
	earlier, _ := series(10 * ms)
	last := others[len(others)-1]
	last.Trace = [16]byte{1}
	for name, c := range map[string]struct {
		calls  []call
		others []calls.Span
		want   bool
	}{
		"they are nobody else's":    {calls: own, want: true},
		"they began before it":      {calls: earlier},
		"they have another's spans": {calls: own, others: slices.Clip(others[:len(others)-1])},
	} {
		l := explainOn(loopMaking(c.calls), serverSpan(1, 100*ms, 301*ms), spans{own: []calls.Span{last}, others: c.others})
		assert.Equal(t, c.want, timeIn(l, func(p lane.Piece) bool { return p.Trips != 0 }) > 190*ms, name)
	}
}

func TestASpanThatGetsAConnectionIsNotGivenItsLastHoldersQuery(t *testing.T) {
	loop := loopMaking([]call{{1, 10 * ms, 20 * ms}, {1, 100*ms + 300*us, 300 * ms}, {2, 80 * ms, 410 * ms}})
	acquire := serverSpan(1, 100*ms, 300*ms)
	acquire.IsClient, acquire.Acquires = true, true
	l := explainOn(loop, acquire, spans{own: []calls.Span{acquire}})
	assert.InDelta(t, 200*ms, timeIn(l, func(p lane.Piece) bool { return p.Rule.Cause() == cause.LockPool }), float64(ms))
}
