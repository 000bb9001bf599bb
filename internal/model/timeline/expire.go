package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// A timeline that is full takes memory from the process that holds the most, so that a busy process
// cannot push out a quiet one's history. It moves that process's oldest records to the next tier,
// whose grain is coarser. Only the records of the last tier are dropped outright.

// grains has, for each tier, the shortest wait that is kept with the records around it.
var grains = [...]time.Duration{
	0, 4 * time.Millisecond, 8 * time.Millisecond, 32 * time.Millisecond, 128 * time.Millisecond, 512 * time.Millisecond, 2 * time.Second, 8 * time.Second,
}

const (
	// dropped stands for a tier after the last.
	dropped = len(grains)
	// A span may come half a minute late. So only a span of many seconds needs records that are older
	// than maxFineAge, and oldTier is fine enough for such a span.
	maxFineAge, oldTier = 40 * time.Second, 4
	// Such records may take one part in oldShare of their process's memory.
	oldShare = 3
	// Tier 0 keeps one part in detailShare of that memory, and each other tier one in tierShare, before a coarser one is used.
	detailShare, tierShare = 6, 24

	// One step coarsens a part in stepShare of a tier, and at most maxStepBytes: the timeline cannot be read meanwhile.
	stepShare, maxStepBytes = 3, 8 << 20
	// The processes that have exited and hold under minOwnShare count as one, or a storm of them would crowd out the rest.
	minOwnShare = 256 << 10
	// Names may take one part in nameShare of the memory.
	nameShare = 8
	// maxPeriods bounds the gaps, the phases and the clock's periods.
	maxPeriods = 4096
)

// AnnounceEvery is how often the probes repeat the record of a name, a socket or a task that is in use.
// So the timeline must remember each of those for that long after its record.
const AnnounceEvery = 5 * time.Second

// Bytes is the memory that the timeline is reckoned to hold.
func (t *Timeline) Bytes() int { return t.bytes + t.nameBytes + len(t.spare)*maxBlockBytes }

// Limit changes the limits, and holds the timeline to them.
func (t *Timeline) Limit(limits Limits) {
	t.spare = slices.Delete(t.spare, min(len(t.spare), limits.Bytes/spareShare/maxBlockBytes), len(t.spare))
	t.limits = limits
	t.expire()
}

// Held says how far back a timeline reaches, for the running process that has the least.
type Held struct {
	// Detailed is the time for which every record is kept, and All also includes the coarser history before that.
	Detailed, All time.Duration
}

// Held returns how far back the timeline reaches.
func (t *Timeline) Held() Held {
	detailed, all := t.oldest, t.oldest
	for _, p := range t.all {
		if p.running > 0 {
			detailed, all = max(detailed, p.tiers[1].until), max(all, p.keptFrom)
		}
	}
	return Held{max(0, t.watermark.Sub(detailed)), max(0, t.watermark.Sub(all))}
}

// Forgotten is the latest time at which a process ran that has been dropped for want of memory.
func (t *Timeline) Forgotten() record.Time { return t.forgotten }

// KeptFrom is the time from which the timeline has the process's history.
func (p *Process) KeptFrom() record.Time { return max(p.keptFrom, p.timeline.oldest) }

// Grain is the shortest wait that the process's history still has at a moment, or 0 if it has every record.
func (p *Process) Grain(at record.Time) (grain time.Duration) {
	for level := 1; level < len(grains) && at < p.tiers[level].until; level++ {
		grain = grains[level]
	}
	return grain
}

func (t *Timeline) expire() {
	horizon := t.watermark.Add(-t.limits.Age)
	if horizon.Sub(t.oldest) < t.limits.Age/8 { // dropping walks every index, so it waits for an eighth of the time
		horizon = t.oldest
	}
	horizon = max(horizon,
		halveIfTooMany(&t.gaps, func(gap Interval) record.Time { return gap.To }),
		halveIfTooMany(&t.phases, func(p phase) record.Time { return p.To }),
		halveIfTooMany((*[]period)(&t.clock), func(p period) record.Time { return p.To }))
	if horizon > t.oldest {
		t.dropBefore(horizon)
	}
	for t.nameBytes > t.limits.Bytes/nameShare && t.Bytes() > t.limits.Bytes {
		t.dropOlderNames()
	}
	if t.Bytes() <= t.limits.Bytes {
		return
	}
	// Making room for several chunks at once keeps the indexes' ends in the cache while those are added.
	room := t.limits.Bytes - t.limits.Bytes/spareShare - min(maxStepBytes, t.limits.Bytes/spareShare)
	for t.bytes+t.nameBytes > room {
		if !t.shrink() {
			break
		}
	}
	if t.Bytes() > t.limits.Bytes {
		t.spare = nil
	}
}

// halveIfTooMany drops the first half of a list that is over maxPeriods, and returns when that half ended. Otherwise it returns 0.
func halveIfTooMany[T any](list *[]T, end func(T) record.Time) record.Time {
	if len(*list) <= maxPeriods {
		return 0
	}
	horizon := end((*list)[maxPeriods/2-1])
	*list = slices.Delete(*list, 0, maxPeriods/2)
	return horizon
}

// dropBefore drops what is older than a time, whichever process it belongs to.
func (t *Timeline) dropBefore(horizon record.Time) {
	t.oldest = horizon
	t.gaps = slices.DeleteFunc(t.gaps, func(gap Interval) bool { return gap.To < horizon })
	t.clock.trim(horizon)
	t.trimPhases(horizon)
	idle := min(horizon, t.watermark.Add(-AnnounceEvery))
	for _, p := range append(t.all, t.node) {
		for level := range p.tiers {
			if n := p.countBefore(level, horizon); n > 0 {
				p.coarsen(level, n, dropped)
			}
		}
		p.forgetUnused(idle)
	}
	t.forgetEmptyProcesses()
	t.dropNames(horizon.Add(-AnnounceEvery))
}

// continuesStep reports whether a tier has an n-th block, and that must move on together with the block before it.
func (p *Process) continuesStep(level, n int) bool {
	ids, blocks := p.tiers[level].blocks, p.timeline.blocks
	return level > 0 && 0 < n && n < len(ids) && blocks[ids[n]].step == blocks[ids[n-1]].step
}

// countBefore counts a tier's first blocks whose records are all from before a time.
func (p *Process) countBefore(level int, at record.Time) (n int) {
	for ids := p.tiers[level].blocks; n < len(ids) && p.timeline.blocks[ids[n]].keys.To <= at; {
		n++
	}
	for p.continuesStep(level, n) {
		n--
	}
	return n
}

// shrink takes one step towards using less memory. It reports false if there is nothing left to take.
func (t *Timeline) shrink() bool {
	largest, exited := t.node, 0
	for _, p := range t.all {
		if p.isSmallAndGone() {
			exited += p.bytes
		} else if p.bytes > largest.bytes {
			largest = p
		}
	}
	switch {
	case exited > largest.bytes:
		t.dropExited(exited / stepShare)
	case largest.bytes > 0:
		largest.shrink()
	default:
		return false
	}
	return true
}

func (p *Process) isSmallAndGone() bool { return p.running == 0 && p.bytes < minOwnShare }

func (p *Process) shrink() {
	t, inTiers := p.timeline, 0
	for level := range p.tiers {
		inTiers += p.tiers[level].bytes
	}
	if inTiers == 0 {
		p.forgetUnused(p.medianSeen() + 1)
		if len(p.threads) == 0 {
			t.forgotten = max(t.forgotten, p.seen)
			t.forgetEmptyProcesses()
		}
		return
	}
	level, n, to := p.nextStep(inTiers)
	p.coarsen(level, n, to)
	if p.isWorthMerging(to) {
		p.mergeSums(to)
	}
	// Idle threads and sockets are kept until they would be announced anew: without them, nobody
	// would know who sent a batch. They go sooner only if they crowd out the records.
	if inTiers < p.bytes/2 {
		p.forgetUnused(max(p.medianSeen(), t.watermark.Add(-AnnounceEvery)))
	} else {
		p.forgetUnused(t.watermark.Add(-AnnounceEvery))
	}
}

// isWorthMerging reports whether enough has come into a tier of long sums since they were last merged.
func (p *Process) isWorthMerging(level int) bool {
	if level < longSumTier || level == dropped || p.tiers[level].merged == len(p.tiers[level].blocks) {
		return false
	}
	tier, blocks := &p.tiers[level], p.timeline.blocks
	first, last := &blocks[tier.blocks[tier.merged]], &blocks[tier.blocks[len(tier.blocks)-1]]
	return first.step != last.step && tier.until.Sub(first.keys.To) >= sumDuration(level)/4
}

// nextStep returns the tier whose first n blocks are to be coarsened, and the tier that they go to. Records that only
// a span of many seconds can use give way first, down to their share. The rest are coarsened as little as possible:
// a tier is taken only when each finer one is down to its least share. inTiers is the memory of all tiers.
func (p *Process) nextStep(inTiers int) (level, n, to int) {
	step := func(level int) (int, int, int) {
		return level, p.countBytes(level, min(maxStepBytes, p.tiers[level].bytes/stepShare)), level + 1
	}
	oldest, inOld, largestOld := p.timeline.watermark.Add(-maxFineAge), 0, oldTier
	for level = dropped - 1; level >= 0; level-- {
		n = len(p.tiers[level].blocks)
		if level <= oldTier {
			n = p.countBefore(level, oldest)
		}
		if n > 0 && level < oldTier {
			return level, min(n, p.countBytes(level, maxStepBytes)), oldTier
		} else if n > 0 {
			if inOld == 0 || p.tiers[level].bytes > p.tiers[largestOld].bytes {
				largestOld = level
			}
			inOld += p.tiers[level].bytes * n / len(p.tiers[level].blocks)
		}
	}
	if inOld > inTiers/oldShare {
		level, n, to = step(largestOld)
		if level == oldTier {
			n = min(n, p.countBefore(level, oldest))
		}
		return level, n, to
	}
	if p.tiers[0].bytes*detailShare >= inTiers {
		level, n, to = step(0)
		// Detail that does not last a second helps few spans, so it goes in larger steps, which cost less.
		if ids := p.tiers[0].blocks; p.timeline.watermark.Sub(p.timeline.blocks[ids[0]].keys.From) < time.Second {
			n = max(n, min(len(ids)-1, p.countBytes(0, maxStepBytes)))
		}
		return level, n, to
	}
	level = 1 + slices.IndexFunc(p.tiers[1:], func(t tier) bool { return t.bytes*tierShare >= inTiers })
	if n = p.countBefore(oldTier, oldest); level == oldTier && n > 0 {
		return oldTier, n, oldTier + 1
	}
	return step(level)
}

// countBytes counts the first blocks of a tier that it takes to reach some memory. That is at least one.
func (p *Process) countBytes(level, bytes int) (n int) {
	for ids := p.tiers[level].blocks; n < len(ids) && (n == 0 || bytes > 0 || p.continuesStep(level, n)); n++ {
		bytes -= p.timeline.blocks[ids[n]].cost
	}
	return n
}

// medianSeen is the time since which half of the process's threads and sockets have had a record.
func (p *Process) medianSeen() record.Time {
	times := []record.Time{0}
	for _, thread := range p.threads {
		times = append(times, thread.seen)
	}
	for s := range p.sockets {
		times = append(times, s.seen)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// dropExited frees some memory of the small processes that have exited. Those that lived for the
// smallest part of the time since their start go first.
func (t *Timeline) dropExited(bytes int) {
	exited := slices.DeleteFunc(slices.Clone(t.all), func(p *Process) bool { return !p.isSmallAndGone() })
	lived := func(p *Process) float64 {
		return float64(p.seen-p.Followed+1) / float64(max(1, t.watermark-p.Followed))
	}
	slices.SortFunc(exited, func(a, b *Process) int { return cmp.Compare(lived(a), lived(b)) })
	for _, p := range exited {
		bytes -= p.bytes
		t.forgotten = max(t.forgotten, p.seen)
		p.drop()
		if bytes <= 0 {
			break
		}
	}
	t.forgetEmptyProcesses()
}

// drop empties a process.
func (p *Process) drop() {
	for level := range p.tiers {
		if n := len(p.tiers[level].blocks); n > 0 {
			p.coarsen(level, n, dropped)
		}
	}
	p.forgetUnused(record.MaxTime + 1)
}

// forgetUnused forgets the process's threads and sockets that have no records left, and have had none since idle.
func (p *Process) forgetUnused(idle record.Time) {
	t := p.timeline
	for tid, thread := range p.threads {
		if (thread.seen < idle || thread.Exited != 0 && tid != record.TID(p.PID)) && thread.isEmpty() {
			p.forgetThread(thread)
		}
	}
	for s := range p.sockets {
		if s.seen < idle && !t.hasAnyOf(p, s.transfers) && !t.hasAnyOf(p, s.events) {
			p.leave(s)
		}
	}
}

func (t *Timeline) hasAnyOf(p *Process, x index) bool {
	return slices.ContainsFunc(x, func(e entry) bool { return t.blocks[e.block].owner == p })
}

func (t *Timeline) forgetEmptyProcesses() {
	t.all = slices.DeleteFunc(t.all, func(p *Process) bool {
		if len(p.threads) > 0 {
			return false
		}
		p.drop()
		p.charge(-processCost)
		dropFromList(t.processes, p.PID, p)
		dropFromList(t.byOwnPID, p.OwnPID, p)
		return true
	})
}

func (t *Timeline) dropOlderNames() {
	times := make([]record.Time, 0, len(t.names))
	for _, n := range t.names {
		times = append(times, n.seen)
	}
	slices.Sort(times)
	t.dropNames(times[len(times)/2] + 1)
}

func (t *Timeline) dropNames(before record.Time) {
	maps.DeleteFunc(t.names, func(_ record.Object, n name) bool {
		if n.seen < before {
			t.nameBytes -= n.cost()
		}
		return n.seen < before
	})
}

func dropFromList[K, V comparable](lists map[K][]V, key K, value V) {
	if list := slices.DeleteFunc(lists[key], func(v V) bool { return v == value }); len(list) == 0 {
		delete(lists, key)
	} else {
		lists[key] = list
	}
}
