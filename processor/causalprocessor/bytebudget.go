package causalprocessor

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// What spans gain is held under what they brought, so that an incident at most doubles the bytes
// that are exported, and the jitter of healthy traffic adds a tenth at most. The span by which a slow
// request came always gets its verdict. The rest goes to the slowest first.
const (
	// A batch has room for its bare verdicts or healthyShare of its own size, and severeBytes for each
	// severe span, up to incidentShare.
	healthyShare, incidentShare, severeBytes = 0.03, 0.93, 2500
	// Beyond that it may borrow, so that a few slow spans gain everything however small they are: up to a debt
	// of mildLoan, and severeBytes for each severe span. Later batches pay that back from their room.
	mostLent, mildLoan, lentPerSecond = 128 << 10, 32 << 10, 2 << 10
	// forExamples of that is lent only for each operation's slowest trace.
	forExamples = 6 * severeBytes
	// This part of lentPerSecond is forgiven, since a service whose every span is slow can never pay.
	forgivenPart = 8

	// These are about what a bare verdict takes, what states and a summary add to it, and what a trace in full does.
	bareBytes, innerBareBytes, statesBytes, exampleBytes = 340, 280, 400, 2000
)

// byteBudget lends bytes to batches.
type byteBudget struct {
	mu sync.Mutex
	debt
	earned time.Time
}

type debt struct {
	// lent is the part of mostLent that cannot be lent again yet, and owed what is still to be paid back.
	lent, owed int
}

// repay takes a batch's room for more than bare verdicts. It returns what is left of that, and the debt.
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

// withhold leaves only what a few examples take to be lent for now, and returns that.
func (b *byteBudget) withhold() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent = max(b.lent, mostLent-forExamples)
	return mostLent - b.lent
}

// settle takes what a batch has spent beyond its room, which is negative if it left some.
func (b *byteBudget) settle(over int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent, b.owed = min(mostLent, max(0, b.lent+over)), min(mostLent, max(0, b.owed+over))
}

// demand counts the spans of a batch that are to get a verdict.
type demand struct {
	// entries are those by which a request came, and inner the others.
	entries, inner int
	// severe are those that failed, were late or lasted attr.AlwaysSlow, and the unusual ones if they are many.
	severe int
}

// byteAllowance is the room for one resource's spans. With no budget, every span is in full.
type byteAllowance struct {
	budget *byteBudget
	memory pressure
	sizer  ptrace.ProtoMarshaler
	// demand counts the spans that are still to come.
	demand
	// loan came from the budget. left is what remains of that and of the batch's own room, once every entry
	// has its bare verdict, and examples what more may be borrowed for those.
	loan, left, examples int
	// named holds the operations that have had a trace in full.
	named map[string]bool
	// lastBare is what the last bare verdict that was measured took, of an inner span and of an entry.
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
	available := mostLent - d.lent
	// A loan would make little difference to a large incident, and only add to its bytes.
	if wanted.severe*statesBytes > mostLent {
		available = b.withhold()
	} else {
		a.loan = min(max(0, mildLoan-d.owed)+wanted.severe*severeBytes, max(0, available-forExamples))
	}
	if a.left = a.loan + max(0, spare+forInner); wanted.severe > 0 {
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

// admitsInner reports whether there is room for the bare verdict of a span inside a request. One
// that only repeats another's wait has it if all the others still can.
func (a *byteAllowance) admitsInner(repeats bool) bool {
	needed := innerBareBytes
	if repeats {
		needed *= a.inner
	}
	if a.budget != nil && a.left < needed {
		a.inner--
		return false
	}
	return true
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

// spendOnVerdict takes what a slow span gains as write gives it a form. Bare verdicts are much
// alike, and there may be very many, so only some of those are measured.
func (a *byteAllowance) spendOnVerdict(span ptrace.Span, f form, isEntry bool, write func()) {
	const measureEvery = 16
	waiting, reserved, last := &a.inner, 0, &a.lastBare[0]
	if isEntry {
		waiting, reserved, last = &a.entries, bareBytes, &a.lastBare[1]
	}
	gained := *last
	if *waiting--; f == bare && gained != 0 && *waiting%measureEvery != 0 {
		write()
	} else {
		before := a.sizeOf(span)
		write()
		if gained = a.sizeOf(span) - before; f == bare {
			*last = gained
		}
	}
	a.spend(gained - reserved)
}
