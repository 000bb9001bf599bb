// Package baseline learns where each operation's time usually goes.
//
// An operation's spans are taken in blocks, and each share's median over a block
// pulls on the baseline: hard if it is far lower, since a first block may hold a
// cold start, and gently if it is far higher, since it may hold an incident.
package baseline

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/underspan/underspan/internal/cause"
)

const (
	// Block is the number of spans after which a baseline is usable.
	Block = 30

	// A baseline takes about this many blocks to rise, and however many it has, this long.
	riseBlocks = 8
	riseTime   = 10 * time.Minute
)

// Breakdown is a span's time by its deepest known cause.
type Breakdown struct {
	Duration time.Duration
	// Own is the span's own time, and Others that of those it waited for.
	Own, Others [cause.Causes]time.Duration
}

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

// sample is one span's share that is not zero, as most are.
type sample struct {
	share uint8
	time  float32
}

type operation struct {
	usual         *Breakdown // never changed, so that it can be handed out
	samples       []sample
	spans, blocks int
	learned       time.Duration // when the last block ended
}

// Table holds the baselines of the operations that were seen last. A flood of names
// that each come a few times cannot push out one that is established. It is safe
// for concurrent use.
type Table struct {
	mu                 sync.Mutex
	seed               maphash.Seed
	fresh, established *simplelru.LRU[uint64, *operation]
}

// New returns a table for up to a number of operations, which must be positive, and
// as many that have yet to fill a block.
func New(operations int) *Table {
	t := &Table{seed: maphash.MakeSeed()}
	t.fresh, _ = simplelru.NewLRU[uint64, *operation](operations, nil)
	t.established, _ = simplelru.NewLRU[uint64, *operation](operations, nil)
	return t
}

// Len is the number of operations that the table holds.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.fresh.Len() + t.established.Len()
}

// Observe learns from a span that ended at a time, and returns the baseline as it
// stood before, or nil if there was none.
func (t *Table) Observe(service, name string, end time.Duration, span *Breakdown) *Breakdown {
	key := maphash.Comparable(t.seed, [2]string{service, name})
	t.mu.Lock()
	defer t.mu.Unlock()
	op, ok := t.established.Get(key)
	if !ok {
		if op, ok = t.fresh.Get(key); !ok {
			op = new(operation)
			t.fresh.Add(key, op)
		}
	}
	before := op.usual
	op.samples = append(op.samples, sample{0, float32(span.Duration)})
	for c := range cause.Causes {
		if d := span.Own[c]; d > 0 {
			op.samples = append(op.samples, sample{uint8(1 + c), float32(d)})
		}
		if d := span.Others[c]; d > 0 {
			op.samples = append(op.samples, sample{uint8(1 + cause.Causes + c), float32(d)})
		}
	}
	if op.spans++; op.spans == Block {
		if op.learn(end); before == nil {
			t.fresh.Remove(key)
			t.established.Add(key, op)
		}
	}
	return before
}

func (op *operation) learn(now time.Duration) {
	var counts [shares]int
	for _, s := range op.samples {
		counts[s.share]++
	}
	usual, rise := new(Breakdown), min(1.0/riseBlocks, max(0, float64(now-op.learned)/float64(riseTime)))
	for i := range shares {
		var median time.Duration
		if counts[i] > Block/2 {
			median = op.median(uint8(i))
		}
		if op.usual != nil {
			was, pull := *op.usual.share(i), rise
			if median < was*2/3 {
				pull = 1
			} else if median < was*5/4 { // the noise of a median, which averages out
				pull = max(rise, 1/float64(op.blocks+1))
			}
			median = was + time.Duration(pull*float64(median-was))
		}
		*usual.share(i) = median
	}
	op.usual, op.samples, op.spans, op.blocks, op.learned = usual, op.samples[:0], 0, op.blocks+1, now
}

func (op *operation) median(share uint8) time.Duration {
	var times [Block]float32
	n := 0
	for _, s := range op.samples {
		if s.share == share {
			times[n], n = s.time, n+1
		}
	}
	slices.Sort(times[:])
	return time.Duration((times[Block/2-1] + times[Block/2]) / 2)
}
