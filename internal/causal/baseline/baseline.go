// Package baseline learns how long each operation usually takes, from every span, and
// where that time goes, from a sample of them.
//
// An operation's spans are taken in blocks, and each median over a block pulls on the
// baseline: hard if it is far lower, since a first block may hold a cold start, and
// gently if it is far higher, since it may hold an incident.
package baseline

import (
	"hash/maphash"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/underspan/underspan/internal/causal/rule"
)

// Usual is an operation's baseline, as it stood when a span arrived.
type Usual struct {
	// Known is set once the operation has had a block of spans.
	Known bool
	// Duration is the usual duration of its spans. Latency adds the time that they spent queued before they began.
	Duration, Latency time.Duration
	// Lacking is the number of breakdowns that the operation needs at once: it has no usual
	// breakdown, or one from when its duration was different.
	Lacking int
}

// Operation is the baseline of one pair of service and span name.
type Operation struct {
	table *Table
	key   uint64

	mu                   sync.Mutex
	usual                Usual
	durations, latencies [Block]float32
	timed                series

	breakdown  *Breakdown // never changed, so that it can be handed out
	samples    []sample
	brokenDown series
	// tries counts the spans that were examined for a lacking breakdown, less what the spans since have paid back.
	tries int
	// skipped counts the sampled spans that no span stands for yet.
	skipped uint16
}

// series is the progress of one thing that is learned in blocks.
type series struct {
	spans, blocks int
	learned       time.Duration // when the last block ended
}

// pulled moves a baseline's value towards the median of a block that has just ended.
func (s *series) pulled(was, median, now time.Duration) time.Duration {
	pull := min(1.0/riseBlocks, max(0, float64(now-s.learned)/float64(riseTime)))
	if s.blocks == 0 || median < rule.Part(dropShare, was) {
		return median
	}
	if median < rule.Part(noiseShare, was) {
		pull = max(pull, 1/float64(s.blocks+1))
	}
	return was + time.Duration(pull*float64(median-was))
}

func (s *series) endBlock(now time.Duration) { *s = series{blocks: s.blocks + 1, learned: now} }

// median takes times that are not negative. It sorts them by insertion without a branch on their
// order, which no CPU could predict. The bits of such floats are in the same order as the floats.
func median(times [Block]float32) time.Duration {
	var lowest [Block/2 + 1]uint32
	for i := range lowest {
		lowest[i] = math.MaxUint32
	}
	for n, t := range times {
		bits := math.Float32bits(t)
		for i := range min(n+1, len(lowest)) {
			lowest[i], bits = min(lowest[i], bits), max(lowest[i], bits)
		}
	}
	return time.Duration((math.Float32frombits(lowest[Block/2-1]) + math.Float32frombits(lowest[Block/2])) / 2)
}

// Table holds the baselines of the operations that were seen last. A flood of names
// that each come a few times cannot push out one that is established. It is safe
// for concurrent use, and so are its operations.
type Table struct {
	mu                 sync.Mutex
	seed               maphash.Seed
	fresh, established *simplelru.LRU[uint64, *Operation]
}

// New returns a table for up to a number of operations, which must be positive, and
// as many that have yet to fill a block.
func New(operations int) *Table {
	t := &Table{seed: maphash.MakeSeed()}
	t.fresh, _ = simplelru.NewLRU[uint64, *Operation](operations, nil)
	t.established, _ = simplelru.NewLRU[uint64, *Operation](operations, nil)
	return t
}

// Len is the number of operations that the table holds.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.fresh.Len() + t.established.Len()
}

// Operation returns the baseline of a pair of service and span name, which it makes if need be.
func (t *Table) Operation(service, name string) *Operation {
	key := maphash.Comparable(t.seed, [2]string{service, name})
	t.mu.Lock()
	defer t.mu.Unlock()
	op, ok := t.established.Get(key)
	if !ok {
		if op, ok = t.fresh.Get(key); !ok {
			op = &Operation{table: t, key: key}
			t.fresh.Add(key, op)
		}
	}
	return op
}

func (t *Table) establish(op *Operation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fresh.Remove(op.key)
	t.established.Add(op.key, op)
}

// Observe learns the duration of a span that ended at a time. It returns the baseline as that stood before.
func (op *Operation) Observe(end, duration, queued time.Duration) Usual {
	op.mu.Lock()
	defer op.mu.Unlock()
	before, s := op.usual, &op.timed
	if op.isOutdated() {
		before.Lacking = Block - op.brokenDown.spans
	}
	op.durations[s.spans], op.latencies[s.spans] = float32(duration), float32(duration+queued)
	s.spans++
	if s.spans == Block {
		op.endBlock(end)
	}
	return before
}

func (op *Operation) endBlock(end time.Duration) {
	before, s := op.usual, &op.timed
	duration := median(op.durations)
	latency := duration
	if op.latencies != op.durations {
		latency = median(op.latencies)
	}
	op.usual = Usual{Known: true, Duration: s.pulled(before.Duration, duration, end), Latency: s.pulled(before.Latency, latency, end)}
	op.tries = max(0, op.tries-triesPerBlock)
	s.endBlock(end)
	if !before.Known {
		op.table.establish(op)
	}
}
