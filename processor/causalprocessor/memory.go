package causalprocessor

import (
	"runtime/metrics"
	"time"
)

// Go lets the heap grow to twice what is live, and the ring buffer, the baselines and
// the remembered spans need room too. That leaves the timelines this part of the ceiling.
const timelineShare = 1.0 / 3

// leastTimeline is kept however tight memory is.
const leastTimeline = 256 << 10

// allowance works out how many bytes the timelines may hold.
type allowance struct {
	config *Config
	live   [2]metrics.Sample
	cycle  uint64
	// others is the live heap at the last garbage collection, but for the timelines,
	// and most is the most that they have held since the one before.
	others, most int
	read         time.Time
}

// of takes what the timelines hold now. Where a memory limiter is at work they give way
// before the heap comes near its limit, so that it has no reason to refuse a span.
func (a *allowance) of(held int, now time.Time) int {
	ceiling := int(float64(a.config.Memory.LimitMiB<<20) * timelineShare)
	if a.config.Memory.YieldAtMiB == 0 {
		return ceiling
	}
	if a.most = max(a.most, held); now.Sub(a.read) > 100*time.Millisecond {
		a.live[0].Name, a.live[1].Name, a.read = "/gc/heap/live:bytes", "/gc/cycles/total:gc-cycles", now
		if metrics.Read(a.live[:]); a.live[1].Value.Uint64() != a.cycle {
			a.cycle, a.others, a.most = a.live[1].Value.Uint64(), max(0, int(a.live[0].Value.Uint64())-a.most), held
		}
	}
	return yielded(ceiling, a.config.Memory.YieldAtMiB<<20, a.others)
}

// yielded keeps the live heap to half of a limit, as garbage takes the other half.
func yielded(ceiling, limit, others int) int { return min(ceiling, max(leastTimeline, limit/2-others)) }
