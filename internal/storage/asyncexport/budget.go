package asyncexport

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// share is the part of the collector's CPUs that the side paths have in all.
	share = 0.1
	// burst is for how long their share is saved up.
	burst = 5 * time.Second
)

// Budget is a token bucket of CPU time. It is safe for concurrent use.
//
// Work is let in while the bucket is fuller than the work's Floor. Under a load that does not fit, the
// level sinks until what is still let in does fit. So the least valuable rows go first, also across
// exporters and requests, and nothing has to wait to be compared with what comes later.
type Budget struct {
	now   func() time.Time
	cores func() float64

	mu sync.Mutex
	// spent is what the bucket lacks of its capacity, as of refilled.
	spent, capacity   time.Duration
	refilled, resized time.Time

	// losslessLogs counts the running exporters of events that must lose none.
	losslessLogs atomic.Int32
}

// CPU is the budget of every side path in this process, since they share its CPUs.
var CPU = NewBudget(time.Now, cores)

// NewBudget returns a full one, for a clock and a number of CPUs.
func NewBudget(now func() time.Time, cores func() float64) *Budget {
	return &Budget{now: now, cores: cores}
}

// Floor is the part of a budget that some work must leave for better work.
type Floor float64

// exportedEvents is under every EventsFloor, so that events which were worth making are written too.
const exportedEvents Floor = 0.5

// EventsFloor is for making the kernel events of a span.
func EventsFloor(span time.Duration) Floor { return byDuration(span, 0.7, 0.6) }

// sampledSpans is the same for every duration, or what is left of the sample would look slower than it was.
const sampledSpans Floor = 0.35

func traceFloor(longest time.Duration, explained, sampled bool) Floor {
	switch {
	case explained:
		return byDuration(longest, sampledSpans, 0)
	case sampled:
		return sampledSpans
	}
	return byDuration(longest, exportedEvents, sampledSpans)
}

// byDuration falls evenly with each doubling of a duration, from a millisecond to about two minutes.
func byDuration(d time.Duration, quickest, slowest Floor) Floor {
	const doublings = 17
	part := min(math.Log2(max(1, float64(d)/float64(time.Millisecond)))/doublings, 1)
	return quickest + (slowest-quickest)*Floor(part)
}

// refill must be called with the lock.
func (b *Budget) refill() {
	now := b.now()
	if now.Sub(b.resized) > time.Minute { // a quota can be changed
		b.capacity, b.resized = time.Duration(share*b.cores()*float64(burst)), now
	}
	part := min(float64(now.Sub(b.refilled))/float64(burst), 2)
	b.spent, b.refilled = max(0, b.spent-time.Duration(part*float64(b.capacity))), now
}

// Allows reports whether the budget would stay above a floor after a cost.
func (b *Budget) Allows(floor Floor, cost time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill()
	return float64(b.capacity-b.spent-cost) >= float64(floor)*float64(b.capacity)
}

// Charge takes CPU time from the budget, or with a negative cost gives it back. The debt is at most one burst.
func (b *Budget) Charge(cost time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill()
	b.spent = min(max(0, b.spent+cost), 2*b.capacity)
}

// Run does some work on the calling goroutine, and charges its cost.
func (b *Budget) Run(work func()) { b.Charge(costOf(work)) }

// WantsEveryEvent reports whether an exporter runs whose user has asked that it lose no event.
func (b *Budget) WantsEveryEvent() bool { return b.losslessLogs.Load() > 0 }
