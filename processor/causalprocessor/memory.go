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
	live   [3]metrics.Sample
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
		a.live[0].Name, a.live[1].Name, a.live[2].Name, a.read = "/gc/heap/live:bytes", "/gc/cycles/total:gc-cycles", "/gc/gogc:percent", now
		if metrics.Read(a.live[:]); a.live[1].Value.Uint64() != a.cycle {
			a.cycle, a.others, a.most = a.live[1].Value.Uint64(), max(0, int(a.live[0].Value.Uint64())-a.most), held
		}
	}
	return yielded(ceiling, a.config.Memory.YieldAtMiB<<20, a.others, int(int32(a.live[2].Value.Uint64())))
}

// yielded keeps the heap to three quarters of a limit. The limiter counts garbage, which Go
// lets grow to GOGC percent of what is live. The last quarter is for what comes during a
// collection, and for the chunks that were dropped but were still live in the last one.
func yielded(ceiling, limit, others, gogc int) int {
	if gogc < 0 { // GOMEMLIMIT paces the collector
		gogc = 100
	}
	return min(ceiling, max(leastTimeline, limit/4*3*100/(100+gogc)-others))
}
