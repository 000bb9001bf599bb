package timeline

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// minStep is the least change in the offset between the wall clock and the kernel's that is taken for a
// step, and not for error of measurement. NTP slews both clocks alike, so the offset changes only when
// the wall clock is set or the machine is suspended.
const minStep = 20 * time.Microsecond

// period is a stretch in which one offset was seen to hold. A step lies somewhere between two periods.
type period struct {
	Interval
	offset time.Duration
}

// clock lists the periods in order.
type clock []period

func (c *clock) observe(at record.Time, offset time.Duration) {
	if n := len(*c); n > 0 && (offset-(*c)[n-1].offset).Abs() < minStep {
		(*c)[n-1].To = max(at, (*c)[n-1].To)
		return
	}
	*c = append(*c, period{Interval{at, at}, offset})
}

func (c *clock) trim(horizon record.Time) {
	last := len(*c) - 1
	keep := slices.IndexFunc(*c, func(e period) bool { return e.To >= horizon })
	if keep < 0 {
		keep = last
	}
	*c = slices.Delete(*c, 0, keep)
}

// KernelTime maps an interval of Unix nanoseconds to the kernel's clock. It fails
// if a step of the wall clock leaves that interval with no mapping, or with two.
// Times before the first period and after the last take those periods' offsets.
func (t *Timeline) KernelTime(start, end int64) (Interval, bool) {
	var found Interval
	mappings, sure := 0, false
	for i, e := range t.clock {
		// The offset is known to have held in the period, and may have held up to its
		// neighbours' edges.
		known, possible := Interval{-2 * record.MaxTime, 2 * record.MaxTime}, Interval{-2 * record.MaxTime, 2 * record.MaxTime}
		if i > 0 {
			known.From, possible.From = e.From, t.clock[i-1].To
		}
		if i < len(t.clock)-1 {
			known.To, possible.To = e.To, t.clock[i+1].From
		}
		mapped := Interval{record.Time(start).Add(-e.offset), record.Time(end).Add(-e.offset)}
		if possible.Contains(mapped.From) && possible.Contains(mapped.To) {
			// The first period reaches back no further than the timeline does.
			if mappings > 0 && found.To < t.oldest {
				mappings--
			}
			found, sure = mapped, known.Contains(mapped.From) && known.Contains(mapped.To)
			mappings++
		}
	}
	return found, mappings == 1 && sure
}

// Reaches reports whether the timeline is complete up to a moment of Unix time,
// by the wall clock as it now stands.
func (t *Timeline) Reaches(wall int64) bool {
	return len(t.clock) > 0 && wall <= int64(t.watermark.Add(t.clock[len(t.clock)-1].offset))
}
