package cpubudget

import "time"

// Limits size a Bucket. They are passed at each use, since the number of CPUs can change.
type Limits struct {
	// Rate is the time that is earned for each unit of time that passes: 0.2 is a fifth of one CPU.
	Rate float64
	// Capacity is the most that can be saved up, and MaxDebt the most that can be overspent.
	Capacity, MaxDebt time.Duration
}

// Bucket is a token bucket of time. The zero value is full. It is not safe for concurrent use.
type Bucket struct {
	// spent is what the bucket lacked of its capacity at the moment refilled.
	spent    time.Duration
	refilled time.Time
}

// Spend adds what has been earned up to now, takes a cost, and returns what is left, which is negative
// for a debt. A negative cost gives time back. A moment before the last one earns nothing.
func (b *Bucket) Spend(cost time.Duration, now time.Time, limits Limits) (left time.Duration) {
	if elapsed := now.Sub(b.refilled); elapsed > 0 {
		b.spent -= time.Duration(min(limits.Rate*float64(elapsed), float64(b.spent)))
		b.refilled = now
	}
	b.spent = min(max(0, b.spent+cost), limits.Capacity+limits.MaxDebt)
	return limits.Capacity - b.spent
}
