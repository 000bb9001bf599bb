package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

func TestAScriptSurvivesACallMoreOrLess(t *testing.T) {
	const lock, clock, write = 1, 3, 5
	var steps []*recording.Step
	for i, key := range []uint32{lock, clock, lock, write, lock, clock, write} {
		steps = append(steps, &recording.Step{Key: key, Time: time.Duration(i + 1), Deterministic: key == write, Clock: key != write})
	}
	s := newScripts(steps)[0]
	var times []time.Duration
	for _, key := range []uint32{lock, lock, lock, clock, write, clock, write} {
		step, _ := s.take(key, 0)
		if step == nil {
			step = &recording.Step{}
		}
		times = append(times, step.Time)
	}
	require.Equal(t, []time.Duration{1, 3, 0, 2, 4, 6, 7}, times)
}

func TestAThreadDoesNotWaitForAStepBeyondAnUnusedOne(t *testing.T) {
	const read, poll, lockClock = 1, 3, 5
	s := newScripts([]*recording.Step{
		{Key: poll, Time: 10 * ms, Took: 2 * longPoll, Polled: true},
		{Key: read, Time: 200 * ms},
		{Key: lockClock, Time: 300 * ms, Clock: true},
		{Key: ptracer.LockKey, Time: 301 * ms},
	})[0]
	taken := func(key uint32, now time.Duration) bool {
		step, _ := s.take(key, now)
		return step != nil
	}
	require.False(t, taken(read, 0), "the long poll comes first")
	require.True(t, taken(poll, 0))
	require.Equal(t, 200*ms, s.next(0, time.Second))
	require.True(t, taken(read, 0))
	require.False(t, taken(lockClock, 200*ms), "the thread may hold a lock")
	require.True(t, taken(lockClock, 300*ms-lockSlack))
	require.Equal(t, time.Second, s.next(0, time.Second))
}

func TestGoroutinesTakeStepsInAnyOrderUnlessTheyAreStale(t *testing.T) {
	const write, open, clock = 1, 5, 9
	s := newScripts([]*recording.Step{
		{Key: write, Time: 100 * ms, Deterministic: true}, {Key: clock, Time: 150 * ms, Clock: true},
		{Key: open, Time: 200 * ms, Deterministic: true}, {Key: write, Time: 900 * ms, Deterministic: true},
	})[0]
	step, wait := s.takeAny(open, 0)
	require.True(t, step.Time == 200*ms && wait)
	step, wait = s.takeAny(clock, 0)
	require.True(t, step.Time == 150*ms && !wait, "holding it would block the goroutine that writes first")
	step, _ = s.takeAny(write, goSlack+500*ms)
	require.Equal(t, 900*ms, step.Time)
	step, _ = s.takeAny(write, 0)
	require.Nil(t, step)
}
