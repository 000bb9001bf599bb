package causalprocessor

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

const (
	// A stock SDK sends this many spans at a time, one request after the other, and drops
	// spans once three more such batches wait.
	fullBatch = 512
	// minHold is how long a full batch may always be held.
	minHold = 8 * time.Millisecond

	// A batch has few slow spans if at most one span in fewSlow is.
	fewSlow = 16

	// A client that can be held for less than this is in a hurry.
	hurriedBelow = 50 * time.Millisecond

	// Inner spans are explained only while all explaining takes under this part of the budget.
	innerShare = 0.4

	// The last half of the savings is kept for slow spans: the slower, the more of it they may use. A span's rank is
	// its duration: at minRank it may use none of that half, and at maxRank all.
	minRank, maxRank = 5 * time.Millisecond, time.Minute

	// On a crowded node the time can pass with no work done. So that a quiet service's slow spans do not then lose their
	// verdicts, reserveShare of the budget comes on top, and is counted in steps and not by the clock: to join a span
	// or to explain it counts as stepCost. It is for a request that is not a full batch, for up to maxOverrun past its deadline.
	reserveShare, stepCost, maxOverrun = 0.125, 50 * time.Microsecond, 2 * time.Second
)

// timeBudget holds explaining to a share of the collector's CPUs. It counts the time that passes,
// and not the CPU's: a collector that is throttled or crowded out then explains that much less.
type timeBudget struct {
	share float64

	mu sync.Mutex
	// all holds the whole share, and inner the innerShare of it. All time counts against both.
	all, inner cpubudget.Bucket
	reserve    cpubudget.Bucket
}

// spendReserve takes some steps from the reserve, and returns how many are left.
func (b *timeBudget) spendReserve(steps int, now time.Time) int {
	rate := reserveShare * b.share * float64(runtime.GOMAXPROCS(0))
	capacity := time.Duration(rate * float64(cpubudget.Burst))
	b.mu.Lock()
	defer b.mu.Unlock()
	return int(b.reserve.Spend(time.Duration(steps)*stepCost, now, cpubudget.Limits{Rate: rate, Capacity: capacity, MaxDebt: capacity}) / stepCost)
}

// balance spends some time, and returns what is left in both buckets, and the capacity of the whole share.
func (b *timeBudget) balance(spent time.Duration, now time.Time) (credit, innerCredit, capacity time.Duration) {
	rate := b.share * float64(runtime.GOMAXPROCS(0))
	capacity = time.Duration(rate * float64(cpubudget.Burst))
	b.mu.Lock()
	defer b.mu.Unlock()
	credit = b.all.Spend(spent, now, cpubudget.Limits{Rate: rate, Capacity: capacity, MaxDebt: capacity})
	innerCredit = b.inner.Spend(spent, now, cpubudget.Limits{Rate: innerShare * rate, Capacity: capacity / 2, MaxDebt: capacity / 10})
	return credit, innerCredit, capacity
}

// deadlines say when the work on a request stops.
type deadlines struct {
	usual time.Time
	// reserve is when it stops even with the reserve. It is zero for a request that may not use that.
	reserve time.Time
}

func (d deadlines) last() time.Time {
	if d.reserve.After(d.usual) {
		return d.reserve
	}
	return d.usual
}

// deadlinesFor leaves a tenth of the time that a request may be held for passing its spans on.
func deadlinesFor(ctx context.Context, spans int, arrived time.Time, hold time.Duration) deadlines {
	d := deadlines{usual: arrived.Add(hold * 9 / 10)}
	if spans < fullBatch {
		d.reserve = arrived.Add(withinDeadline(ctx, arrived, hold+maxOverrun))
	}
	return d
}

// withinDeadline cuts a hold to half of the time that the client gives. The rest is for the pipeline.
func withinDeadline(ctx context.Context, arrived time.Time, hold time.Duration) time.Duration {
	if deadline, set := ctx.Deadline(); set {
		return min(hold, deadline.Sub(arrived)/2)
	}
	return hold
}

// timeAllowance is the time for one resource's spans.
type timeAllowance struct {
	budget                        *timeBudget
	began                         time.Time
	deadlines                     deadlines
	credit, innerCredit, capacity time.Duration
	// reserve is the number of steps that it may take from the budget's reserve, and steps how many it has taken.
	reserve, steps int
}

func (b *timeBudget) open(d deadlines) timeAllowance {
	a := timeAllowance{budget: b, began: time.Now(), deadlines: d}
	a.credit, a.innerCredit, a.capacity = b.balance(0, a.began)
	if a.began.Before(d.reserve) {
		a.reserve = b.spendReserve(0, a.began)
	}
	return a
}

func (a *timeAllowance) close() {
	now := time.Now()
	a.budget.balance(now.Sub(a.began), now)
	if a.steps > 0 {
		a.budget.spendReserve(a.steps, now)
	}
}

func (a *timeAllowance) hasReserve(steps int) bool {
	return a.steps+steps <= a.reserve && time.Now().Before(a.deadlines.reserve)
}

// takesReserve takes a step from the reserve for a span of some rank, and reports whether it could.
func (a *timeAllowance) takesReserve(rank time.Duration) bool {
	if rank < minRank || !a.hasReserve(1) {
		return false
	}
	a.steps++
	return true
}

// admitsInner reports whether there is time for inner spans too, beside some more spans.
func (a *timeAllowance) admitsInner(more int) bool {
	return a.budget.share >= 1 || time.Since(a.began) < a.innerCredit || a.hasReserve(2*more) && a.takesReserve(minRank)
}

// admits reports whether there is time for a span of some duration.
func (a *timeAllowance) admits(rank time.Duration) bool {
	return a.has(time.Since(a.began), rank) || a.takesReserve(rank)
}

// isShort reports whether the time would run out before more spans are explained, given that done spans
// have been explained since a moment.
func (a *timeAllowance) isShort(since time.Time, done, more int, rank time.Duration) bool {
	const minDone = 4
	return done >= minDone && !a.has(time.Since(a.began)+time.Since(since)/time.Duration(done)*time.Duration(more), rank) && !a.hasReserve(more)
}

// admitsJoin reports whether there is time to join a span. It leaves half of the time for explaining the spans that have been joined.
func (a *timeAllowance) admitsJoin(rank time.Duration) bool {
	return a.has(2*time.Since(a.began), rank) || a.hasReserve(a.steps+2) && a.takesReserve(rank)
}

// has reports whether a span of some rank may still be worked on, once the resource has taken spent.
func (a *timeAllowance) has(spent, rank time.Duration) bool {
	left := a.credit - spent
	switch {
	case spent >= a.deadlines.usual.Sub(a.began):
		return false
	case left >= a.capacity/2 || a.budget.share >= 1:
		return true
	}
	slowness := math.Log(float64(max(rank, minRank))/float64(minRank)) / math.Log(float64(maxRank/minRank))
	return float64(left) > max(0, 1-slowness)*float64(a.capacity/2)
}

// holdFor returns how long a request may be held in all, and whether its client is in a hurry.
func (p *causalProcessor) holdFor(ctx context.Context, seen glance, arrived time.Time) (hold time.Duration, isHurried bool) {
	hold = withinDeadline(ctx, arrived, cmp.Or(p.config.MaxWait, defaultMaxWait))
	if p.config.CPUBudget >= 1 {
		return hold, hold < hurriedBelow
	}
	usual, longest := slackOf(seen, arrived)
	return min(hold, longest), min(hold, usual) < hurriedBelow
}

// slackOf is how long a request's client can wait before its own queue overflows. It goes by the
// time that the batch took to fill, most of which a busy SDK needs for its own part of an export, and
// by how long the batch has waited to be sent. usual is what the client can bear for every batch.
//
// A batch with few slow spans is quickly explained, unless the collector is kept from the CPU. So that
// those spans do not then lose their verdicts, longest lets such a batch use half of the room that
// the SDK's queue has left.
func slackOf(seen glance, arrived time.Time) (usual, longest time.Duration) {
	if seen.spans < fullBatch {
		return math.MaxInt64, math.MaxInt64
	}
	filling, waited := time.Duration(seen.lastEnd-seen.firstEnd), time.Duration(arrived.UnixNano()-seen.lastEnd)
	usual = max(minHold*time.Duration(seen.spans)/fullBatch, min(filling/3, (2*filling-waited)/4))
	if slow := cmp.Or(seen.severe, seen.long); slow > 0 && slow <= seen.spans/fewSlow {
		return usual, max(usual, (3*filling-waited)/2)
	}
	return usual, usual
}
