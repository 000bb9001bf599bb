package flight

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/replay/recording"
)

// clockTolerance is the error that is accepted in the offset between two clocks.
const clockTolerance = 2 * time.Microsecond

// probeClock is the clock that the kernel's records go by.
type probeClock struct {
	// offset is this clock minus the monotonic clock, which differ in a time namespace.
	offset time.Duration
	// skew is this clock minus the time since began.
	began time.Time
	skew  time.Duration
}

// newProbeClock measures a clock that read gives. A preemption during a reading does not shift it.
func newProbeClock(read func() (time.Duration, error)) (c probeClock, err error) {
	c.began = time.Now()
	c.offset, _ = probe.ClockOffset(func() int64 {
		var reading time.Duration
		reading, err = read()
		return int64(reading)
	}, clockTolerance)
	sinceBegan, _ := probe.ClockOffset(func() int64 { return int64(time.Since(c.began)) }, clockTolerance)
	c.skew = c.offset - sinceBegan
	return c, err
}

func (c *probeClock) now() time.Duration { return c.skew + time.Since(c.began) }

// clocksAt returns what each of the system's clocks read at a time of this clock, by its id.
func (c *probeClock) clocksAt(at time.Duration) []int64 {
	clocks := make([]int64, recording.Clocks)
	for id := range clocks {
		var err error
		offset, _ := probe.ClockOffset(func() int64 {
			var now unix.Timespec
			err = unix.ClockGettime(int32(id), &now)
			return now.Nano()
		}, clockTolerance)
		if err == nil {
			clocks[id] = max(0, int64(at-c.offset+offset))
		}
	}
	return clocks
}
