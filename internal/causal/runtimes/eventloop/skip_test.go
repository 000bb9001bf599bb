package eventloop_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account/accounttest"
	"github.com/underspan/underspan/internal/causal/runtimes/eventloop"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

// What a request on a crowded loop does between its first turn and its last.
const (
	calls          = "calls with a traceparent"
	callsUnmarked  = "calls without one"
	connects       = "connects, and then calls"
	sleeps         = "sleeps"
	sleepsThenRuns = "sleeps, computes and sleeps"
)

const (
	arrivals = 2 * ms // between two requests
	work     = 40 * time.Microsecond
)

// crowdedLoop writes a loop on which a number of requests are open, and returns those that began in the second round.
func crowdedLoop(open int, kindOf func(n int) string) (*timeline.Timeline, []eventloop.Request) {
	type event struct {
		at    time.Duration
		timer bool
		turn  func()
	}
	b, random, wait := tt.New(), rand.New(rand.NewPCG(1, 1)), time.Duration(open)*arrivals
	loop, requests := b.Thread(10, 10), make([]eventloop.Request, 3*open)
	var events []event
	for n := range requests {
		r, at := &requests[n], time.Duration(n)*arrivals+time.Duration(random.Int64N(int64(arrivals)))
		in, out, kind := record.Object(10+2*n), record.Object(11+2*n), kindOf(n)
		r.Trace, r.Inbound, r.IsCrowded = [16]byte{1, byte(n), byte(n >> 8)}, in, true
		send := func() {
			call := tt.Transfer{Socket: out, Bytes: 90, Send: true}
			if loop.Endpoints(out, fmt.Sprint("10.0.0.1:", 10000+n), "10.0.0.3:80"); kind == callsUnmarked {
				loop.Transfer(call) // it is not the connection's first
			} else {
				call.Request, call.Trace = true, r.Trace
			}
			loop.Run(work).Transfer(call)
		}
		events = append(events, event{at: at, turn: func() {
			loop.Endpoints(in, "10.0.0.1:80", fmt.Sprint("10.0.0.2:", 10000+n)).Transfer(tt.Transfer{Socket: in, Bytes: 90, Request: true}).Run(work)
			if r.Span.From = tt.At(loop.Now); kind == calls || kind == callsUnmarked {
				loop.Run(work)
				send()
			}
		}}, event{at: at + wait, timer: kind == sleeps || kind == sleepsThenRuns, turn: func() {
			if kind != sleeps && kind != sleepsThenRuns {
				loop.Transfer(tt.Transfer{Socket: out, Bytes: 9})
			}
			loop.Run(work).Transfer(tt.Transfer{Socket: in, Bytes: 9, Send: true}).Run(work)
			r.Span.To = tt.At(loop.Now)
		}})
		switch kind {
		case connects:
			events = append(events, event{at: at + wait/10, turn: send})
		case sleepsThenRuns:
			events = append(events, event{at: at + wait/4, timer: true, turn: func() { loop.Run(wait / 2) }})
		}
	}
	slices.SortFunc(events, func(x, y event) int { return cmp.Compare(x.at, y.at) })
	for _, e := range events {
		idle := tt.Wait{Syscall: "epoll_wait"}
		if e.timer {
			idle.Flags = record.EndedByTimer
		}
		loop.Wait(max(time.Microsecond, e.at-loop.Now), idle).Run(work)
		e.turn()
		loop.Run(work)
	}
	tl := b.Timeline(loop.Now)
	for n := range requests {
		requests[n].Thread = tl.Thread(10, 10, tt.Origin)
	}
	return tl, requests[open : 2*open]
}

func TestARequestsCostDoesNotGrowWithTheNumberThatAreOpen(t *testing.T) {
	kinds := []string{calls, callsUnmarked, connects, sleeps}
	want := map[string]struct {
		state string
		share float64
	}{calls: {"network", 0.97}, callsUnmarked: {"network", 0.97}, connects: {"network", 0.85}, sleeps: {"sleep", 0.97}}
	for _, open := range []int{32, 320, 3200} {
		tl, requests := crowdedLoop(open, func(n int) string { return kinds[n%len(kinds)] })
		for n, r := range requests[:32] {
			kind := kinds[n%len(kinds)]
			got := accounttest.States(tl, eventloop.LaneOf(nil, r), r.Span)
			assert.GreaterOrEqual(t, float64(got[want[kind].state]+1), want[kind].share*float64(r.Span.Duration()/ms), "%d open, one that %s: %v", open, kind, got)
			assert.Less(t, eventloop.Turns(r), 400, "%d open, one that %s", open, kind)
		}
	}
}

func TestWorkBetweenTwoTimersIsNotTakenForSleepOnACrowdedLoop(t *testing.T) {
	const open = 1000
	tl, requests := crowdedLoop(open, func(n int) string {
		if n == open {
			return sleepsThenRuns
		}
		return calls
	})
	got := accounttest.States(tl, eventloop.LaneOf(nil, requests[0]), requests[0].Span)
	assert.GreaterOrEqual(t, got["unattributed"], 1000, got)
}
