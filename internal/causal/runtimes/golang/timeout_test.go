package golang_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes/golang"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const waiter = 7

// pieceOfWait returns the piece for the middle of the waiter's first 50 ms, or the zero piece.
func pieceOfWait(t *testing.T, b *tt.Builder) lane.Piece {
	t.Helper()
	tl, span := b.Timeline(200*ms), tt.During(0, 51*ms)
	thread := tl.Thread(10, 10, span.To)
	require.NotNil(t, thread)
	for _, p := range golang.Walk(nil, lane.Actor{Thread: thread, Task: waiter}, span, [16]byte{}, nil) {
		if p.Contains(tt.At(25 * ms)) {
			return p
		}
	}
	return lane.Piece{}
}

func TestAWaitOnChannelsThatRunsOutOfTime(t *testing.T) {
	const timer, signal = record.AwaitsTimer, record.AwaitsSignal
	due, never := uint64(tt.At(50*ms)), uint64(tt.At(5000*ms))
	for name, c := range map[string]struct {
		awaits          record.Awaits
		timer, deadline uint64
		late            bool
		park            record.Park
		timedOut        bool
	}{
		"a timer and a context":            {awaits: timer | signal, timer: due, park: record.ParkSleep},
		"a context's deadline":             {awaits: signal, deadline: due, park: record.ParkSleep},
		"a deadline before the timer":      {awaits: timer | signal, timer: never, deadline: due, park: record.ParkSleep},
		"a value and a timer":              {awaits: timer | record.AwaitsOther, timer: due, park: record.ParkChannel, timedOut: true},
		"a value and a deadline":           {awaits: signal | record.AwaitsOther, deadline: due, park: record.ParkChannel, timedOut: true},
		"a second signal and a deadline":   {awaits: signal | record.AwaitsSecondSignal, deadline: due, park: record.ParkChannel, timedOut: true},
		"room and a deadline":              {awaits: signal | record.AwaitsRoom, deadline: due, park: record.ParkLock, timedOut: true},
		"a context that is cancelled":      {awaits: signal, deadline: never, park: record.ParkChannel},
		"a timer, and its return is found": {awaits: timer, timer: due, late: true, park: record.ParkUnknown},
	} {
		b := tt.New()
		thread := b.Thread(10, 10).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: waiter}).Run(ms).
			Sighting(tt.Sighting{Event: record.Left, Goroutine: waiter, Park: record.ParkChannel, Awaits: c.awaits, Object: c.timer})
		if c.deadline != 0 {
			thread.Sighting(tt.Sighting{Event: record.Expires, Goroutine: waiter, Park: record.ParkChannel, Object: c.deadline})
		}
		// The sweep that finds it has run is the first since the process went idle.
		thread.Sleep(49 * ms).Run(ms).
			Sighting(tt.Sighting{Event: record.Passed, Goroutine: waiter, Park: record.ParkLock, Switches: 1, Stretch: 50 * ms, Roaming: true, Late: c.late})
		p := pieceOfWait(t, b)
		assert.Equal(t, []any{c.park, c.timedOut}, []any{p.Park, p.TimedOut}, name)
	}
}

func TestWhoHeldThePlaceInAFullChannel(t *testing.T) {
	for name, c := range map[string]struct {
		dues  []int // in milliseconds, of goroutines 8, 9 and so on, which sleep and then exit
		freed bool  // a place is seen to be freed at 100 ms
		want  lane.Task
	}{
		"the one that ran as a place was freed": {[]int{150, 100}, true, 9},
		"either of two that ran then":           {[]int{100, 100}, true, 0},
		"the only other goroutine":              {[]int{100}, false, 8},
		"either of two others":                  {[]int{150, 100}, false, 0},
		"one that had exited":                   {[]int{10}, false, 0},
	} {
		b := tt.New()
		for i, n := range c.dues {
			g, due := record.Goroutine(8+i), ms*time.Duration(n)
			b.Thread(10, record.TID(11+i)).Run(ms / 2).
				Sighting(tt.Sighting{Event: record.Passed, Goroutine: g, Park: record.ParkSleep, Object: uint64(tt.At(due))}).Sleep(due - ms/2).Run(ms).
				Sighting(tt.Sighting{Event: record.Passed, Goroutine: g, Park: record.ParkDead, Switches: 1, Stretch: ms, Roaming: true})
		}
		thread := b.Thread(10, 10).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: waiter}).Run(ms).
			Sighting(tt.Sighting{
				Event: record.Left, Goroutine: waiter, Park: record.ParkChannel, Awaits: record.AwaitsRoom | record.AwaitsTimer, Object: uint64(tt.At(50 * ms)),
			}).Sleep(49 * ms).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: waiter}).Run(ms).
			Sighting(tt.Sighting{Event: record.Left, Goroutine: waiter, Park: record.ParkDead, Switches: 1})
		if c.freed {
			thread.Sleep(49 * ms).Run(ms).Sighting(tt.Sighting{Event: record.Freed, Goroutine: waiter, Stretch: ms})
		}
		p := pieceOfWait(t, b)
		assert.Equal(t, []any{record.ParkLock, true, c.want}, []any{p.Park, p.TimedOut, p.Readier.Task}, name)
	}
}

func TestAWaitForRoomWhoseDeadlineWasMissed(t *testing.T) {
	for name, c := range map[string]struct {
		flags     record.WaitFlag
		stillFull bool
		park      record.Park
		timedOut  bool
	}{
		"a timer woke the process":          {record.EndedByTimer, true, record.ParkLock, true},
		"something else cancelled it":       {0, true, record.ParkLock, false},
		"it may as well have got its place": {record.EndedByTimer, false, record.ParkChannel, false},
	} {
		b := tt.New()
		thread := b.Thread(10, 10).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: waiter}).Run(ms).
			Sighting(tt.Sighting{Event: record.Left, Goroutine: waiter, Park: record.ParkChannel, Awaits: record.AwaitsRoom | record.AwaitsSignal}).
			Wait(49*ms, tt.Wait{Syscall: "epoll_wait", Flags: c.flags}).Run(ms / 2).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: waiter}).Run(ms)
		if c.stillFull {
			thread.Sleep(49 * ms).Run(ms).Sighting(tt.Sighting{Event: record.Freed, Goroutine: waiter, Stretch: ms})
		}
		p := pieceOfWait(t, b)
		assert.Equal(t, []any{c.park, c.timedOut}, []any{p.Park, p.TimedOut}, name)
	}
}
