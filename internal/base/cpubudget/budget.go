package cpubudget

import (
	"sync"
	"time"
)

// Burst is for how long an unused share of the CPUs is saved up. SDKs send a batch every five seconds.
const Burst = 5 * time.Second

// Budget holds several kinds of work together to a share of the CPUs. It is safe for concurrent use.
//
// Work is let in while the budget is fuller than the work's Floor. Under a load that does not fit, the
// level sinks until what is still let in does fit. So the least valuable work goes first, whoever does
// it, and nothing has to wait to be compared with what comes later.
type Budget struct {
	share float64
	now   func() time.Time
	cores func() float64

	mu     sync.Mutex
	bucket Bucket
	limits Limits
	// resized is when limits were last computed from cores.
	resized time.Time
}

// Floor is the part of a Budget that some work must leave for more valuable work.
type Floor float64

// NewBudget returns a full budget. Outside tests, now is time.Now and cores is Cores.
func NewBudget(share float64, now func() time.Time, cores func() float64) *Budget {
	return &Budget{share: share, now: now, cores: cores}
}

func (b *Budget) spend(cost time.Duration) (left, capacity time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if now.Sub(b.resized) > time.Minute { // a cgroup's quota can be changed
		rate := b.share * b.cores()
		burst := time.Duration(rate * float64(Burst))
		b.limits, b.resized = Limits{Rate: rate, Capacity: burst, MaxDebt: burst}, now
	}
	return b.bucket.Spend(cost, now, b.limits), b.limits.Capacity
}

// Allows reports whether the budget would stay above a floor after a cost.
func (b *Budget) Allows(floor Floor, cost time.Duration) bool {
	left, capacity := b.spend(0)
	return float64(left-cost) >= float64(floor)*float64(capacity)
}

// Charge takes CPU time from the budget, or with a negative cost gives it back. The debt is at most one Burst's share.
func (b *Budget) Charge(cost time.Duration) { b.spend(cost) }

// Now reads the budget's clock.
func (b *Budget) Now() time.Time { return b.now() }
