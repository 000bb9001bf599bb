package probe

import (
	"errors"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

func monotonic() record.Time {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // cannot fail for this clock
	return record.Time(ts.Nano())
}

func (r *reader) now() record.Time { return monotonic().Add(r.skew) }

// ClockOffset reads another clock between two readings of the monotonic clock, and repeats until
// the two are close enough: a preemption between them would look like a step of the clock. It
// returns the other clock minus the monotonic clock, and a bound on the error.
func ClockOffset(other func() int64, enough time.Duration) (offset, maxError time.Duration) {
	maxError = time.Hour
	for try := 0; try < 64 && maxError > enough; try++ {
		before := monotonic()
		reading := other()
		if half := monotonic().Sub(before) / 2; half < maxError {
			offset, maxError = record.Time(reading).Sub(before.Add(half)), half
		}
	}
	return offset, maxError
}

func (r *reader) readClocks() (record.Time, time.Duration) {
	offset, _ := ClockOffset(func() int64 { return time.Now().UnixNano() }, 500*time.Nanosecond)
	return r.now(), offset - r.skew
}

func measureSkew(core *ebpf.Collection) (time.Duration, error) {
	var err error
	skew, maxError := ClockOffset(func() int64 {
		var reading uint64
		_, runErr := core.Programs[probesProgReadClock].Run(&ebpf.RunOptions{})
		err = errors.Join(runErr, core.Variables[probesVarClockReading].Get(&reading))
		return int64(reading)
	}, 0)
	if skew.Abs() <= maxError {
		skew = 0 // the same clock
	}
	return skew, err
}
