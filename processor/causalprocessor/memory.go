package causalprocessor

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/kernel/capacity"
)

// Go lets the heap grow to twice what is live, and the ring buffer, the baselines and
// the remembered spans need room too. That leaves the timelines this part of the ceiling.
const timelineShare = 1.0 / 3

// pressure is how near the rest of the heap is to the level at which a memory limiter refuses
// spans. It rises when a back end stalls, and the exporters' queues fill.
type pressure uint32

const (
	roomy     pressure = iota
	tight              // verdicts are bare, and only entry spans get them
	exhausted          // spans pass with no verdict
)

// These are fractions of the level at which a memory limiter refuses spans.
const (
	tightAbove, exhaustedAbove = 0.35, 0.75
	// The timelines shrink to keep all but garbage under yieldAbove, but never below minTimeline:
	// without a few seconds of history no span gets a verdict.
	yieldAbove, minTimeline = 0.7, 1.0 / 16
	// The garbage collector is told to keep Go's memory under gcAbove.
	gcAbove = 0.97
)

// minGarbage is the part of the live heap that garbage may always take. With less, the garbage
// collector would run without pause.
const minGarbage = 0.15

// memorySize is the limit on what the processor adds to the collector, and in a few words what set it.
type memorySize struct {
	mib   int
	basis string
}

// chooseMemory returns the configured size, or else the default for this node, and logs it.
func chooseMemory(config Memory, logger *zap.Logger) memorySize {
	size := memorySize{config.LimitMiB, "'memory.limit_mib'"}
	if size.mib == 0 {
		node, err := capacity.Read()
		if err != nil {
			logger.Warn("The default memory may not fit this node: set 'memory.limit_mib'", zap.Error(err))
		}
		node.LimiterMiB = config.YieldAtMiB
		size.mib, size.basis = node.DefaultMemory()
	}
	logger.Info("Chose the memory limit", zap.Int("limit_mib", size.mib), zap.String("set_by", size.basis))
	return size
}

// memoryBudget keeps what the processor adds from making a memory limiter refuse spans.
type memoryBudget struct {
	size     memorySize
	config   *Config
	pressure atomic.Uint32

	samples [4]metrics.Sample
	read    time.Time
	cycle   uint64
	// others is the live heap at the last garbage collection, less the timelines.
	// peak is the most that the timelines have held since that collection.
	others, peak int
	// ownLimit is the limit that Go had before, or 0 if that has not been changed.
	ownLimit int64
}

// timelineBytes takes what the timelines hold now, and returns what they may hold. It must not be
// called concurrently.
func (b *memoryBudget) timelineBytes(held int, now time.Time) int {
	ceiling, limit := int(float64(b.size.mib<<20)*timelineShare), b.config.Memory.YieldAtMiB<<20
	if limit == 0 {
		return ceiling
	}
	b.peak = max(b.peak, held)
	if now.Sub(b.read) > 100*time.Millisecond {
		b.read = now
		b.measure(held, limit)
	}
	return yielded(ceiling, limit, b.others)
}

func (b *memoryBudget) measure(held, limit int) {
	for i, name := range [...]string{"/gc/cycles/total:gc-cycles", "/gc/heap/live:bytes", "/memory/classes/heap/stacks:bytes", "/memory/classes/metadata/other:bytes"} {
		b.samples[i].Name = name
	}
	metrics.Read(b.samples[:])
	value := func(i int) int { return int(b.samples[i].Value.Uint64()) }
	if cycle := b.samples[0].Value.Uint64(); cycle != b.cycle {
		b.cycle, b.others, b.peak = cycle, max(0, value(1)-b.peak), held
		b.pressure.Store(uint32(pressureOf(b.others, limit)))
		b.pace(value(1)+value(2)+value(3), limit)
	}
}

// pace has Go collect garbage before the limiter would refuse spans for it. A stock collector
// refuses spans once half of the limiter's level is live, and the other half is the room for our additions.
func (b *memoryBudget) pace(live, limit int) {
	if b.ownLimit == 0 {
		b.ownLimit = debug.SetMemoryLimit(-1)
	}
	wanted := max(gcAbove*float64(limit), (1+minGarbage)*float64(live)+runtimeOverhead)
	debug.SetMemoryLimit(min(b.ownLimit, int64(math.Ceil(wanted))))
}

// runtimeOverhead allows for what Go holds beside the heap and the stacks.
const runtimeOverhead = 24 << 20

// close gives Go its own limit back.
func (b *memoryBudget) close() {
	if b.ownLimit != 0 {
		debug.SetMemoryLimit(b.ownLimit)
	}
}

func pressureOf(others, limit int) pressure {
	switch share := float64(others) / float64(limit); {
	case share > exhaustedAbove:
		return exhausted
	case share > tightAbove && others > idleHeap:
		return tight
	}
	return roomy
}

// idleHeap is more than a collector has live when nothing is queued.
const idleHeap = 64 << 20

// yielded returns what the timelines may hold under a limiter, while the rest of the heap holds others bytes.
func yielded(ceiling, limit, others int) int {
	return min(ceiling, max(int(minTimeline*float64(limit)), int(yieldAbove*float64(limit))-runtimeOverhead-others))
}
