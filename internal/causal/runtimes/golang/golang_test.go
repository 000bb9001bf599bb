package golang_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account/accounttest"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes/golang"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

func TestGoroutine(t *testing.T) {
	const socket = 77
	due := uint64(tt.At(31 * ms))
	for name, c := range map[string]struct {
		left, back tt.Sighting
		want       map[string]int
	}{
		"sleeps, then waits its turn": {
			tt.Sighting{Park: record.ParkSleep, Object: due}, tt.Sighting{Park: record.ParkSleep, Object: due},
			map[string]int{"user": 2, "sleep": 30, "runtime": 20},
		},
		"sleeps, then runs unseen": {
			tt.Sighting{Park: record.ParkSleep, Object: due}, tt.Sighting{Park: record.ParkChannel, Switches: 2},
			map[string]int{"user": 2, "sleep": 30, "unattributed": 20},
		},
		"waits for a socket that is ready 10 ms before it runs": {
			tt.Sighting{Park: record.ParkNetwork, Object: socket}, tt.Sighting{Park: record.ParkNetwork},
			map[string]int{"user": 2, "network": 40, "runtime": 10},
		},
		"is preempted":         {tt.Sighting{Park: record.ParkRunnable}, tt.Sighting{}, map[string]int{"user": 2, "runtime": 50}},
		"waits for a mutex":    {tt.Sighting{Park: record.ParkLock}, tt.Sighting{}, map[string]int{"user": 2, "lock": 50}},
		"waits on any channel": {tt.Sighting{Park: record.ParkChannel}, tt.Sighting{}, map[string]int{"user": 2, "unattributed": 50}},
	} {
		t.Run(name, func(t *testing.T) {
			c.left.Event, c.left.Goroutine, c.back.Event, c.back.Goroutine = record.Left, 7, record.Arrived, 7
			b := tt.New()
			// The first thread goes on to compute for another goroutine; ours returns on the second.
			b.Thread(10, 10).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: 7}).Run(ms).
				Sighting(c.left).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: 8}).Run(60 * ms)
			b.Thread(10, 11).Run(51 * ms).Sighting(c.back).Transfer(tt.Transfer{Socket: socket, Bytes: 1, Unread: 10 * ms}).Run(5 * ms)
			tl, span := b.Timeline(100*ms), tt.During(0, 52*ms)
			actor := lane.Actor{Thread: tl.Process(10, span.To).Thread(10), Task: 7}
			assert.Equal(t, c.want, accounttest.States(tl, golang.Walk(nil, actor, span, [16]byte{}, nil), span))
		})
	}
}

func TestAGoroutineThatReturnsToItsThreadBetweenTwoLooks(t *testing.T) {
	for name, c := range map[string]struct {
		wasThere bool
		from     time.Duration
		want     map[string]int
	}{
		"before its span":           {true, 3 * ms, map[string]int{"user": 17}},
		"in its span":               {true, 0, map[string]int{"user": 17, "unattributed": 3}},
		"with no word of its start": {false, 3 * ms, map[string]int{"unattributed": 17}},
	} {
		arrived, left := tt.Sighting{Event: record.Arrived, Goroutine: 7}, tt.Sighting{Event: record.Left, Goroutine: 7}
		b := tt.New()
		home := b.Thread(10, 10)
		if c.wasThere {
			home.Sighting(arrived)
		}
		home.Run(4 * ms).Run(16 * ms).Sighting(left)
		b.Thread(10, 11).At(ms).Sighting(arrived).Run(ms).Sighting(left)
		tl, span := b.Timeline(100*ms), tt.During(c.from, 20*ms)
		actor := lane.Actor{Thread: tl.Thread(10, 10, span.To), Task: 7}
		assert.Equal(t, c.want, accounttest.States(tl, golang.Walk(nil, actor, span, [16]byte{}, nil), span), name)
	}
}

func TestWhoEndsAWaitOnAChannel(t *testing.T) {
	const ours, helper = 7, 8
	for name, c := range map[string]struct {
		ticks, seenEarly bool
		want             map[string]int
	}{
		"a goroutine that was there meanwhile":   {false, true, map[string]int{"lock": 50}},
		"one that a timer has just started":      {false, false, map[string]int{"unattributed": 50}},
		"a goroutine, after a ticker's wake-ups": {true, true, map[string]int{"lock": 50}},
	} {
		const moment = ms / 50
		b := tt.New()
		thread := b.Thread(10, 10).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: ours}).Run(moment)
		park := func(due time.Duration) {
			s := tt.Sighting{Event: record.Left, Goroutine: ours, Park: record.ParkChannel}
			if c.ticks {
				s.Object = uint64(tt.At(due))
			}
			thread.Sighting(s)
		}
		back := tt.Sighting{Event: record.Arrived, Goroutine: ours, Park: record.ParkChannel}
		for park(20 * ms); c.ticks && thread.Now < 40*ms; park(thread.Now - moment + 20*ms) {
			thread.Sleep(20*ms - moment).Sighting(back).Run(moment)
		}
		other := b.Thread(10, 11)
		if c.seenEarly {
			other.At(moment).Sighting(tt.Sighting{Event: record.Left, Goroutine: helper})
		}
		other.At(50*ms - moment).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: helper}).Run(moment).
			Sighting(tt.Sighting{Event: record.Readied, Goroutine: ours, Object: helper})
		thread.Sleep(50*ms - thread.Now).Sighting(back).Run(moment)
		tl, span := b.Timeline(100*ms), tt.During(0, thread.Now)
		actor := lane.Actor{Thread: tl.Thread(10, 10, tt.Origin), Task: ours}
		assert.Equal(t, c.want, accounttest.States(tl, golang.Walk(nil, actor, span, [16]byte{}, nil), span), name)
	}
}
