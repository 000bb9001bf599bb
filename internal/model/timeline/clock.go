package timeline

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// NTP slews both clocks alike, so their offset changes only when the wall clock
// is stepped or the machine is suspended. Less than this is error of measurement.
const leastStep = 20 * time.Microsecond

// era is a stretch in which the offset was seen to hold. A step lies somewhere
// between two eras.
type era struct {
	Interval
	offset time.Duration
}

type clock []era

func (c *clock) observe(at record.Time, offset time.Duration) {
	if n := len(*c); n > 0 && (offset-(*c)[n-1].offset).Abs() < leastStep {
		(*c)[n-1].To = max(at, (*c)[n-1].To)
		return
	}
	*c = append(*c, era{Interval{at, at}, offset})
}

func (c *clock) trim(horizon record.Time) {
	last := len(*c) - 1
	keep := slices.IndexFunc(*c, func(e era) bool { return e.To >= horizon })
	if keep < 0 {
		keep = last
	}
	*c = slices.Delete(*c, 0, keep)
}

// KernelTime maps an interval of Unix nanoseconds to the kernel's clock. It fails
// if a step of the wall clock leaves that interval with no reading, or with two.
// Times before the first era and after the last take those eras' offsets.
func (t *Timeline) KernelTime(start, end int64) (Interval, bool) {
	var found Interval
	readings, sure := 0, false
	for i, e := range t.clock {
		// The offset is known to have held in the era, and may have held up to its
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
			// The first era reaches back no further than the timeline does.
			if readings > 0 && found.To < t.horizon {
				readings--
			}
			found, sure = mapped, known.Contains(mapped.From) && known.Contains(mapped.To)
			readings++
		}
	}
	return found, readings == 1 && sure
}

// Reaches reports whether the timeline is complete up to a moment of Unix time,
// by the wall clock as it now stands.
func (t *Timeline) Reaches(wall int64) bool {
	return len(t.clock) > 0 && wall <= int64(t.watermark.Add(t.clock[len(t.clock)-1].offset))
}
