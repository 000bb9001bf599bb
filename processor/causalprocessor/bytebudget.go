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
	healthyShare, incidentShare, severeBytes = 0.03, 0.93, 3000
	// Beyond that it may borrow, so that a few slow spans gain everything however small they are: mildLoan,
	// and severeBytes for each severe span. Later batches pay that back from their room.
	mostLent, mildLoan, lentPerSecond = 128 << 10, 48 << 10, 2 << 10

	// These are about what a bare verdict takes, and what states and a summary add to it.
	bareBytes, innerBareBytes, statesBytes = 340, 280, 400
)

// byteBudget lends bytes to batches.
type byteBudget struct {
	mu sync.Mutex
	// lent is the part of mostLent that cannot be lent again yet, and owed what is still to be paid back.
	lent, owed int
	earned     time.Time
}

// borrow takes a batch's room for more than bare verdicts. It returns what is left of that once the
// debt is paid, and what may be borrowed.
func (b *byteBudget) borrow(spare int, now time.Time) (left, available int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if elapsed := now.Sub(b.earned); elapsed > 0 {
		b.lent, b.earned = max(0, b.lent-int(min(elapsed, time.Hour).Seconds()*lentPerSecond)), now
	}
	paid := max(0, min(spare, b.owed))
	b.owed -= paid
	return spare - paid, mostLent - b.lent
}

// withhold leaves only what a few examples take to be lent for now, and returns that.
func (b *byteBudget) withhold() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent = max(b.lent, mostLent-4*severeBytes)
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
	// severe are those that failed, were late or lasted alwaysSlow, and the unusual ones if they are many.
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
	if _, available := b.borrow(0, time.Now()); slow == 0 && available == mostLent {
		return a
	}
	size, forVerdicts := float64(a.sizer.ResourceSpansSize(resource)), wanted.entries*bareBytes+forInner
	room := int(min(incidentShare*size, max(healthyShare*size, float64(forVerdicts))+float64(wanted.severe*severeBytes)))
	spare, available := b.borrow(room-forVerdicts, time.Now())
	// A loan would make little difference to a large incident, and only add to its bytes.
	if wanted.severe*statesBytes > mostLent {
		available = b.withhold()
	} else {
		a.loan = min(max(0, available-(mostLent-mildLoan))+wanted.severe*severeBytes, available)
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
	// Each operation's slowest trace may borrow all that there is, so that every incident has an example.
	if !a.named[name] && (a.budget == nil || a.left+a.examples > 0) {
		if a.named == nil {
			a.named = map[string]bool{}
		}
		a.named[name] = true
		return full
	}
	spare := a.left - a.inner*innerBareBytes
	switch {
	case a.memory >= tight:
		return bare
	case a.budget == nil || spare >= (a.entries+a.inner)*statesBytes:
		return full
	case spare > 0:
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
