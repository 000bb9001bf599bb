package calls_test

import (
	"iter"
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

const ms, us = time.Millisecond, time.Microsecond

type spans struct{ own, others []calls.Span }

func (s spans) ClientSpans(list []calls.Span) []calls.Span { return append(list, s.own...) }

func (s spans) EndingIn(during timeline.Interval) iter.Seq[calls.Span] {
	return slices.Values(slices.DeleteFunc(slices.Concat(s.own, s.others), func(s calls.Span) bool { return !during.Contains(s.To) }))
}

type call struct {
	socket     record.Object
	sent, read time.Duration
}

const ownClient, otherClient = 8, 9

type event struct {
	at time.Duration
	tt.Transfer
}

func reply(client record.Object, at time.Duration) event {
	return event{at, tt.Transfer{Socket: client, Bytes: 9, Send: true}}
}

// loopMaking returns a loop that makes some calls to one database. It is idle between its socket calls, unless they are 50 µs apart or less.
func loopMaking(list []call, events ...event) *timeline.Thread {
	for _, c := range list {
		events = append(events, event{c.sent, tt.Transfer{Socket: c.socket, Bytes: 9, Send: true}}, event{c.read, tt.Transfer{Socket: c.socket, Bytes: 9}})
	}
	slices.SortFunc(events, func(a, b event) int { return int(a.at - b.at) })
	b := tt.New()
	loop := b.Thread(10, 10).Dialed(1, "127.0.0.1:40001", "127.0.0.1:5432").Dialed(2, "127.0.0.1:40002", "127.0.0.1:5432").
		Dialed(3, "127.0.0.1:40003", "127.0.0.1:5432").Accepted(ownClient, "127.0.0.1:80", "127.0.0.1:40004").Accepted(otherClient, "127.0.0.1:80", "127.0.0.1:40005")
	var now time.Duration
	for _, e := range events {
		if e.at-now > 50*us {
			loop.Wait(e.at-now-20*us, tt.Wait{Syscall: "epoll_wait", Kind: record.Socket})
			now = e.at - 20*us
		}
		loop.Run(e.at - now).Transfer(e.Transfer).Run(us)
		now = e.at + us
	}
	return b.Timeline(time.Second).Thread(10, 10, tt.At(now))
}

// The request begins at 100 ms. At 300 ms it makes a quick query on the first connection, or fails.
func TestAPoolIsBlamedOnlyIfItHadNoRoom(t *testing.T) {
	query := calls.Span{Interval: tt.During(300*ms-100*us, 302*ms+100*us), Trace: [16]byte{1}, IsClient: true}
	acquire := calls.Span{Interval: tt.During(300*ms-200*us, 300*ms-150*us), Trace: [16]byte{1}, IsClient: true, Acquires: true}
	othersAcquire := calls.Span{Interval: tt.During(200*ms, 201*ms), Trace: [16]byte{2}, IsClient: true, Acquires: true}
	own, justFreed, freedEarlier, held := call{1, 300 * ms, 302 * ms}, call{1, 90 * ms, 300*ms - 300*us}, call{1, 90 * ms, 290 * ms}, call{1, 90 * ms, 400 * ms}
	busy, spare := []call{{2, 80 * ms, 410 * ms}}, []call{{3, 81 * ms, 150 * ms}, {3, 320 * ms, 411 * ms}}
	for name, c := range map[string]struct {
		calls  []call
		spans  spans
		fails  bool
		isPool bool
	}{
		"both connections are held":                     {calls: append([]call{freedEarlier, own}, busy...), spans: spans{own: []calls.Span{query}}, isPool: true},
		"the other is free":                             {calls: append([]call{freedEarlier, own}, spare...), spans: spans{own: []calls.Span{query}}},
		"it goes on at once, and another pool has room": {calls: slices.Concat([]call{justFreed, own}, busy, spare), spans: spans{own: []calls.Span{query}}, isPool: true},
		"it goes on at once, and no other is held":      {calls: append([]call{justFreed, own}, spare...), spans: spans{own: []calls.Span{query}}},
		"the other is never used, behind a lock":        {calls: []call{justFreed, own, {2, 10 * ms, 80 * ms}}, spans: spans{own: []calls.Span{query}}},
		"its span for the connection is quick":          {calls: append([]call{justFreed, own}, busy...), spans: spans{own: []calls.Span{acquire, query}}},
		"it fails while both are held":                  {calls: append([]call{held}, busy...), fails: true, isPool: true},
		"it fails, and never asked the driver":          {calls: append([]call{held}, busy...), fails: true, spans: spans{others: []calls.Span{othersAcquire}}},
	} {
		loop := loopMaking(c.calls)
		request := calls.Request{Process: loop.Process, OnLoop: true, Others: c.spans}
		request.Span = calls.Span{Interval: tt.During(100*ms, 303*ms), Trace: [16]byte{1}, Failed: c.fails, Actor: lane.Actor{Thread: loop}}
		var pooled time.Duration
		for _, p := range new(calls.Explainer).Explain(nil, request) {
			if p.Rule.Cause() == cause.LockPool {
				pooled += p.Duration()
				assert.Equal(t, c.fails, p.TimedOut, name)
			}
		}
		if c.isPool {
			assert.InDelta(t, 200*ms, pooled, float64(4*ms), name)
		} else {
			assert.Zero(t, pooled, name)
		}
	}
}

func TestACallBehindAnotherOnItsConnectionAwaitsThePeer(t *testing.T) {
	loop := loopMaking([]call{{1, 50 * ms, 300 * ms}, {1, 100 * ms, 300*ms + 100*us}})
	get := calls.Span{Interval: tt.During(100*ms-100*us, 300*ms+200*us), Trace: [16]byte{1}, IsClient: true, Actor: lane.Actor{Thread: loop}}
	l := new(calls.Explainer).Explain(nil, calls.Request{Span: get, Process: loop.Process, OnLoop: true, Others: spans{own: []calls.Span{get}}})
	if assert.NotEmpty(t, l) {
		assert.Equal(t, []any{record.ParkNetwork, record.Object(1), tt.During(100*ms, 300*ms+100*us)}, []any{l[0].Park, l[0].Socket, l[0].Interval})
	}
}

func TestACallThatIsAnsweredAfterARequestEndedWellWasNotAwaited(t *testing.T) {
	loop := loopMaking([]call{{1, 10 * ms, 20 * ms}, {1, 101 * ms, 400 * ms}})
	for _, fails := range []bool{false, true} {
		span := calls.Span{Interval: tt.During(100*ms, 300*ms), Trace: [16]byte{1}, Failed: fails, Actor: lane.Actor{Thread: loop}}
		guess := lane.Lane{{Interval: tt.During(101*ms, 300*ms), Park: record.ParkNetwork, Socket: 1}}
		l := new(calls.Explainer).Explain(guess, calls.Request{Span: span, Process: loop.Process, OnLoop: true, Others: spans{}})
		assert.Equal(t, []bool{fails, fails}, []bool{l[0].Socket == 1, l[0].TimedOut})
	}
}
