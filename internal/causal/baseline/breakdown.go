package baseline

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
)

// Breakdown is a span's time by its deepest known cause.
type Breakdown struct {
	Duration time.Duration
	// Own is the span's own time, and Others that of those it waited for.
	Own, Others [cause.Causes]time.Duration
}

// shares is the number of durations in a breakdown, which share numbers from 0.
const shares = 1 + 2*cause.Causes

func (b *Breakdown) share(i int) *time.Duration {
	switch {
	case i == 0:
		return &b.Duration
	case i <= cause.Causes:
		return &b.Own[i-1]
	}
	return &b.Others[i-1-cause.Causes]
}

// sample is one share of one span. Most shares are zero, and have no sample.
type sample struct {
	share uint8
	time  float32
}

// Breakdown returns where the operation's time usually goes, or nil if that is not known yet.
func (op *Operation) Breakdown() *Breakdown {
	op.mu.Lock()
	defer op.mu.Unlock()
	return op.breakdown
}

// isOutdated reports whether the breakdown is missing, or has drifted from the usual duration.
func (op *Operation) isOutdated() bool {
	return op.breakdown == nil || op.usual.Known && (op.breakdown.Duration-op.usual.Duration).Abs() > rule.Part(maxDriftShare, op.usual.Duration)
}

// Teach learns from the breakdown of a span that ended at a time. The caller must
// not choose those spans by where their time went.
func (op *Operation) Teach(end time.Duration, span *Breakdown) {
	op.mu.Lock()
	defer op.mu.Unlock()
	for i := range shares {
		if d := *span.share(i); d > 0 {
			op.samples = append(op.samples, sample{uint8(i), float32(d)})
		}
	}
	op.brokenDown.spans++
	if op.brokenDown.spans < Block {
		return
	}
	var (
		times  [shares][Block]float32
		counts [shares]int
	)
	for _, s := range op.samples {
		times[s.share][counts[s.share]] = s.time
		counts[s.share]++
	}
	was, usual := op.breakdown, new(Breakdown)
	if op.isOutdated() {
		was, op.brokenDown.blocks = usual, 0
	}
	for i := range shares {
		var middle time.Duration
		if counts[i] > Block/2 {
			middle = median(times[i])
		}
		*usual.share(i) = op.brokenDown.pulled(*was.share(i), middle, end)
	}
	op.breakdown, op.samples = usual, op.samples[:0]
	op.brokenDown.endBlock(end)
}

// Try reports whether one more span may be joined for a breakdown that the operation lacks. It holds an
// operation whose spans seldom join to a small part of them.
func (op *Operation) Try() bool {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.tries >= maxTries {
		return false
	}
	op.tries++
	return true
}

// Skip counts a sampled span whose breakdown the probes left out.
func (op *Operation) Skip() {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.skipped = min(op.skipped+1, maxSkipped)
}

// TakeSkipped returns how many spans Skip has counted since the last call.
func (op *Operation) TakeSkipped() (spans uint16) {
	op.mu.Lock()
	defer op.mu.Unlock()
	spans, op.skipped = op.skipped, 0
	return spans
}
