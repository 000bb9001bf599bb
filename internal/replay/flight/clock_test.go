package flight

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// `replay --from` chooses requests by the wall clock of a window's start.
func TestAPreemptionDoesNotShiftAWindowsWallClock(t *testing.T) {
	const preemption, tolerance = 50 * time.Millisecond, time.Millisecond
	began, preempted := time.Now(), false
	kernelClock := func() time.Duration { return time.Hour + time.Since(began) }
	c, err := newProbeClock(func() (time.Duration, error) {
		reading := kernelClock()
		if !preempted {
			preempted = true
			time.Sleep(preemption)
		}
		return reading, nil
	})
	require.NoError(t, err)
	before, now, after := kernelClock(), c.now(), kernelClock()
	require.True(t, before-tolerance < now && now < after+tolerance, "%v is not between %v and %v", now, before, after)
	require.WithinDuration(t, began, time.Unix(0, c.clocksAt(time.Hour)[unix.CLOCK_REALTIME]), tolerance)
}
