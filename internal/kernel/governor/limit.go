package governor

import (
	"time"

	"github.com/underspan/underspan/internal/model/timeline"
)

// SamplingPeriod is the length of a sampled group's duty cycle.
const SamplingPeriod = 10 * time.Second

// Limit is an operator's own bound on one group, whatever the budget.
type Limit struct {
	// Sampling is the share of each SamplingPeriod for which the group is attached, up to 1.
	Sampling float64
	// Rate is the mean runs of the group's programs in a second, and Burst how many more it may
	// make before it is detached. A Rate of 0 is no bound.
	Rate, Burst float64
}

// Limiter holds the groups to their limits. It is not safe for concurrent use.
type Limiter struct {
	limits [Groups]Limit
	tokens [Groups]float64
	spent  timeline.Detail
	now    time.Duration
}

// NewLimiter takes the limits in the order of timeline.Detail.
func NewLimiter(limits [Groups]Limit) *Limiter {
	l := &Limiter{limits: limits}
	for i, limit := range limits {
		l.tokens[i] = limit.Burst
	}
	return l
}

// Observe takes the next sample, and returns the groups that must be detached. A group that has run
// out of tokens stays detached until it has earned its whole burst again.
func (l *Limiter) Observe(s Sample) (off timeline.Detail) {
	l.now += s.Elapsed
	for i, limit := range l.limits {
		group := timeline.Detail(1) << i
		if l.now%SamplingPeriod >= scale(SamplingPeriod, limit.Sampling) {
			off |= group
		}
		if limit.Rate == 0 {
			continue
		}
		l.tokens[i] = min(limit.Burst, l.tokens[i]+limit.Rate*s.Elapsed.Seconds()-float64(s.Parts[i].Runs))
		if l.tokens[i] < 0 {
			l.spent |= group
		} else if l.tokens[i] == limit.Burst {
			l.spent &^= group
		}
	}
	return off | l.spent
}
