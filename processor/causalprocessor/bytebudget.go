package causalprocessor

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// The bytes that a batch gains are held under the bytes that it came with, so that an incident at most doubles
// what is exported, and the jitter of healthy traffic adds a tenth at most. A slow entry span always gets
// its verdict. The remaining bytes go to the slowest spans first.
const (
	// A batch has room for its bare verdicts or healthyShare of its own size, and severeBytes for each
	// severe span, up to incidentShare.
	healthyShare, incidentShare, severeBytes = 0.03, 0.93, 2500
	// Beyond that room a batch may borrow, so that a few slow spans gain everything however small they are: up to a debt
	// of baseLoan, and severeBytes for each severe span. Later batches pay the debt back from their room. No more than
	// maxLent can be lent at once, and that amount is renewed at lentPerSecond.
	maxLent, baseLoan, lentPerSecond = 128 << 10, 32 << 10, 2 << 10
	// forExamples is the part of maxLent that is lent only for examples: each operation's slowest trace.
	forExamples = 6 * severeBytes
	// The debt also shrinks by lentPerSecond / forgivenPart, since a service whose every span is slow can never pay.
	forgivenPart = 8
	// Short of a storm, a batch that seemed to have room for all its bare verdicts may overdraw by this part of them.
	overdraftPart = 4

	// Estimates of the bytes of a bare verdict on an entry span and on an inner span, of what states and a summary
	// add to it, and of a trace in full.
	bareBytes, innerBareBytes, statesBytes, exampleBytes = 340, 280, 400, 2000
)

// byteBudget lends bytes to batches.
type byteBudget struct {
	mu sync.Mutex
	debt
	// earned is when the debt was last reduced for the time that had passed.
	earned time.Time
}

type debt struct {
	// lent is the part of maxLent that cannot be lent again yet, and owed what is still to be paid back.
	lent, owed int
}

// repay pays the debt from spare, which is a batch's room beyond its bare verdicts. It returns what is left
// of spare, and the remaining debt.
func (b *byteBudget) repay(spare int, now time.Time) (int, debt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if earned := int(min(now.Sub(b.earned), time.Hour).Seconds() * lentPerSecond); earned >= forgivenPart {
		b.lent, b.owed, b.earned = max(0, b.lent-earned), max(0, b.owed-earned/forgivenPart), now
	}
	paid := max(0, min(spare, b.owed))
	b.owed -= paid
	return spare - paid, b.debt
}

// withhold reduces what can be lent for now to forExamples at most, and returns what can then be lent.
func (b *byteBudget) withhold() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent = max(b.lent, maxLent-forExamples)
	return maxLent - b.lent
}

// settle adds to the debt what a batch has spent beyond its room. over is negative if the batch left some room.
func (b *byteBudget) settle(over int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent, b.owed = min(maxLent, max(0, b.lent+over)), min(maxLent, max(0, b.owed+over))
}

// demand counts the spans of a batch that are to get a verdict.
type demand struct {
	// entries counts the entry spans, and inner the others.
	entries, inner int
	// severe counts the spans that failed, were late or lasted attr.AlwaysSlow, and the unusual ones if they are many.
	severe int
}

// byteAllowance is the room for one resource's spans. With no budget, every span is in full.
type byteAllowance struct {
	budget *byteBudget
	memory pressure
	sizer  ptrace.ProtoMarshaler
	// demand counts the spans that are still to come.
	demand
	// loan came from the budget. left is what remains of the loan and of the batch's own room, once every entry
	// span has its bare verdict. examples is what more may be borrowed for operations' slowest traces.
	loan, left, examples int
	// overdraft is how far left may fall below zero for inner spans' bare verdicts, whose sizes were only estimated.
	overdraft int
	// named holds the operations that have had a trace in full.
	named map[string]bool
	// lastBare has the bytes of the last bare verdict that was measured, on an inner span and on an entry span.
	lastBare [2]int
}

func (b *byteBudget) open(resource ptrace.ResourceSpans, wanted demand, memory pressure) byteAllowance {
	a := byteAllowance{budget: b, memory: memory, demand: wanted}
	if b == nil {
		return a
	}
	slow, forInner := wanted.entries+wanted.inner, wanted.inner*innerBareBytes
	if _, d := b.repay(0, time.Now()); slow == 0 && d == (debt{}) {
		return a
	}
	size, forVerdicts := float64(a.sizer.ResourceSpansSize(resource)), wanted.entries*bareBytes+forInner
	room := int(min(incidentShare*size, max(healthyShare*size, float64(forVerdicts))+float64(wanted.severe*severeBytes)))
	spare, d := b.repay(room-forVerdicts, time.Now())
	available := maxLent - d.lent
	// A loan would make little difference to a large incident, and only add to its bytes.
	if wanted.severe*statesBytes > maxLent {
		available = b.withhold()
	} else {
		a.loan = min(max(0, baseLoan-d.owed)+wanted.severe*severeBytes, max(0, available-forExamples))
	}
	a.left = a.loan + max(0, spare+forInner)
	if slow < fullBatch && a.left >= forInner {
		a.overdraft = forVerdicts / overdraftPart
	}
	if wanted.severe > 0 {
		a.examples = available - a.loan
	}
	return a
}

func (a *byteAllowance) close() {
	if a.budget != nil {
		a.budget.settle(a.loan - a.left)
	}
}

// formFor returns the form for the next slowest trace, by the name of its outermost slow span.
func (a *byteAllowance) formFor(name string) form {
	spare := a.left - a.inner*innerBareBytes
	// Each operation's slowest trace may borrow more, so that every incident has an example.
	if !a.named[name] && (a.budget == nil || max(0, spare)+a.examples >= exampleBytes) {
		if a.named == nil {
			a.named = map[string]bool{}
		}
		more := min(a.examples, severeBytes)
		a.named[name], a.examples, a.loan, a.left = true, a.examples-more, a.loan+more, a.left+more
		return full
	}
	switch {
	case a.memory >= tight:
		return bare
	case a.budget == nil || spare >= (a.entries+a.inner)*statesBytes+exampleBytes:
		return full
	case spare >= 2*statesBytes:
		return withStates
	}
	return bare
}

// admitsInner reports whether there is room for the bare verdict of an inner span. A span that only
// repeats another's wait is admitted only if there is room for all the inner spans still to come.
func (a *byteAllowance) admitsInner(repeats bool) bool {
	needed := innerBareBytes - a.overdraft
	if repeats {
		needed = innerBareBytes * a.inner
	}
	return a.budget == nil || a.left >= needed
}

// isFull reports whether spans must pass with no verdict, for want of memory.
func (a *byteAllowance) isFull() bool { return a.memory == exhausted }

func (a *byteAllowance) sizeOf(span ptrace.Span) int {
	if a.budget == nil {
		return 0
	}
	return a.sizer.SpanSize(span)
}

func (a *byteAllowance) spend(bytes int) { a.left -= bytes }

// spendOnVerdict calls write, and spends the bytes that the span gains by it. Bare verdicts are much
// alike, and there may be very many, so only some of them are measured.
func (a *byteAllowance) spendOnVerdict(span ptrace.Span, f form, isEntry bool, write func()) {
	const measureEvery = 16
	waiting, reserved, last := &a.inner, 0, &a.lastBare[0]
	if isEntry {
		waiting, reserved, last = &a.entries, bareBytes, &a.lastBare[1]
	}
	gained := *last
	*waiting--
	if f == bare && gained != 0 && *waiting%measureEvery != 0 {
		write()
	} else {
		before := a.sizeOf(span)
		write()
		gained = a.sizeOf(span) - before
		if f == bare {
			*last = gained
		}
	}
	a.spend(gained - reserved)
}
