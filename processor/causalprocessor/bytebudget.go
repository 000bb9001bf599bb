package causalprocessor

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// What spans gain is held under what they brought, so that an incident at most doubles the
// bytes that are exported. Every slow span gets its verdict; the slowest get the rest first.
const (
	// addedShare is the part of a batch's own size that it may gain.
	addedShare = 0.8
	// savedBytes can be spent at once, so that a few slow spans gain everything however small they
	// are. They come back at savedBytesPerSecond, and from what batches leave unused.
	savedBytes, savedBytesPerSecond = 128 << 10, 2 << 10

	// These are about what a bare verdict takes, and what states and a summary add to it.
	bareBytes, statesBytes = 380, 350
)

// byteBudget is what has been saved up.
type byteBudget struct {
	mu     sync.Mutex
	spent  int // of savedBytes
	earned time.Time
}

// balance spends some bytes, or gives them back, and returns what is left.
func (b *byteBudget) balance(spent int, now time.Time) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if elapsed := now.Sub(b.earned); elapsed > 0 {
		b.spent, b.earned = max(0, b.spent-int(min(elapsed, time.Hour).Seconds()*savedBytesPerSecond)), now
	}
	b.spent = min(2*savedBytes, max(0, b.spent+spent))
	return savedBytes - b.spent
}

// byteAllowance is the room for one resource's spans. With no budget, every span is in full.
type byteAllowance struct {
	budget *byteBudget
	memory pressure
	sizer  ptrace.ProtoMarshaler
	// saved came from the budget. left is what remains of that and of the batch's own room, once each
	// of the slow spans that are still to come has its bare verdict.
	saved, left, slow int
	// named holds the operations that have had a trace in full.
	named map[string]bool
}

// open sizes a batch that has a number of slow spans.
func (b *byteBudget) open(resource ptrace.ResourceSpans, slow int, memory pressure) byteAllowance {
	a := byteAllowance{budget: b, memory: memory, slow: slow}
	if b == nil {
		return a
	}
	a.saved = b.balance(0, time.Now())
	if a.left = a.saved; slow > 0 || a.saved < savedBytes {
		a.left += max(0, int(addedShare*float64(a.sizer.ResourceSpansSize(resource)))-slow*bareBytes)
	}
	return a
}

func (a *byteAllowance) close() {
	if a.budget != nil {
		a.budget.balance(a.saved-a.left, time.Now())
	}
}

// formFor returns the form for the next slowest trace, by the name of its outermost slow span.
func (a *byteAllowance) formFor(name string) form {
	// Each operation's slowest trace may draw a little ahead, so that every incident has an example.
	if !a.named[name] && a.left > -savedBytes/8 {
		if a.named == nil {
			a.named = map[string]bool{}
		}
		a.named[name] = true
		return full
	}
	switch {
	case a.memory >= tight:
		return bare
	case a.budget == nil || a.left >= a.slow*statesBytes:
		return full
	case a.left > 0:
		return withStates
	}
	return bare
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

// spendOnVerdict takes what a slow span has gained. What a bare verdict takes beyond its
// estimate is not held against the others.
func (a *byteAllowance) spendOnVerdict(bytes int, f form) {
	if a.slow--; f > bare {
		a.spend(bytes - bareBytes)
	}
}
