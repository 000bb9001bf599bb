package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// Coarsening empties some blocks of a process, as a copying garbage collector does. It marks the
// records that are worth keeping (keep.go). Then it goes through every index that can refer to those
// blocks, copies the marked records into the next tier, and takes the others out of the index. A
// thread's slices are not taken out, but replaced by sums.

const (
	// A sum lasts at most grainsPerSum grains, and from longSumTier on four times as long: there, sums would crowd out the pauses.
	grainsPerSum, longSumTier = 16, 3
	// minSummed is the fewest slices that are larger than their sum.
	minSummed = 3
	cacheLine = 64
)

// move says what becomes of a record whose block is being emptied.
type move struct {
	block  blockID
	offset uint16
	state  uint8
}

// The states of a move.
const (
	unwanted = iota
	wanted
	copied
)

// coarsener keeps its buffers from one step to the next.
type coarsener struct {
	t *Timeline
	p *Process
	// to is the tier that the kept records go to, and grain that tier's.
	to    int
	grain time.Duration
	// during has the times of all entries that refer to the blocks.
	during Interval

	// step counts the calls of coarsen.
	step uint64

	moves []move
	// These are the process's threads, sockets and goroutines that may have records in the blocks.
	threads    []*Thread
	sockets    []*Socket
	goroutines []*goroutine
	summer     record.Summer
	sum        []byte
	touched    byte // keeps the compiler from dropping reads that only fill the cache
}

// coarsen moves the first n blocks of one of the process's tiers to a later tier, or drops them.
func (p *Process) coarsen(level, n, to int) {
	p.moveBlocks(level, 0, n, to)
	p.tiers[level].merged = max(0, p.tiers[level].merged-n)
}

// mergeSums moves a tier's newest blocks within the tier. Each step has cut its sums where its blocks
// ended, and this joins them.
func (p *Process) mergeSums(level int) {
	tier := &p.tiers[level]
	p.moveBlocks(level, tier.merged, len(tier.blocks), level)
	tier.merged = len(tier.blocks)
}

func (p *Process) moveBlocks(level, first, end, to int) {
	t, ids := p.timeline, p.tiers[level].blocks[first:end:end]
	c := &t.coarsener
	c.begin(p, ids, to)
	if to != dropped {
		c.keep()
	}
	c.rewriteAll()
	for _, id := range ids {
		t.free(id)
	}
	p.tiers[level].blocks = slices.Delete(p.tiers[level].blocks, first, end)
	if to == dropped {
		p.keptFrom = max(p.keptFrom, c.during.To)
	} else {
		if filled := p.tiers[to].blocks; len(filled) > 0 && t.blocks[filled[len(filled)-1]].step == c.step {
			last := &t.blocks[filled[len(filled)-1]]
			last.resize(len(last.records))
		}
		for i := 1; i <= to; i++ {
			p.tiers[i].until = max(p.tiers[i].until, c.during.To)
		}
	}
	clear(c.goroutines)
	clear(c.threads)
	clear(c.sockets)
	c.p, c.goroutines, c.threads, c.sockets = nil, c.goroutines[:0], c.threads[:0], c.sockets[:0]
}

func (c *coarsener) begin(p *Process, ids []blockID, to int) {
	t, count := p.timeline, 0
	c.t, c.p, c.to, c.grain, c.during = t, p, to, grains[min(to, dropped-1)], t.blocks[ids[0]].keys
	slots := func(id blockID) int { return len(t.blocks[id].records)/record.HeaderSize + 1 }
	for _, id := range ids {
		count += slots(id)
	}
	c.moves = slices.Grow(c.moves[:0], count)[:count]
	clear(c.moves)
	rest := c.moves
	for _, id := range ids {
		b := &t.blocks[id]
		b.moves, rest = rest[:slots(id)], rest[slots(id):]
		// Reading the block in order brings it into the cache far more quickly than the indexes' order would.
		for i := 0; i < len(b.records) && to != dropped; i += cacheLine {
			c.touched += b.records[i]
		}
		c.during = Interval{min(c.during.From, b.keys.From), max(c.during.To, b.keys.To)}
	}
	c.step++
	for s := range p.sockets {
		if s.seen >= c.during.From && s.firstSeen <= c.during.To {
			c.sockets = append(c.sockets, s)
		}
	}
	for _, thread := range p.threads {
		if thread.seen >= c.during.From && thread.firstSeen <= c.during.To || len(thread.blocks) > 0 {
			c.threads = append(c.threads, thread)
		}
	}
	// In a fixed order, so that the same records always give the same history.
	slices.SortFunc(c.threads, func(a, b *Thread) int { return cmp.Compare(a.TID, b.TID) })
	for _, thread := range c.threads {
		c.listGoroutines(thread.sightings)
	}
	c.listGoroutines(p.passes[0])
	c.listGoroutines(p.passes[1])
}

// listGoroutines adds to c.goroutines those that have a sighting in a list and in the blocks.
func (c *coarsener) listGoroutines(sightings index) {
	first, end := sightings.within(c.during)
	var g *goroutine
	for _, e := range sightings[first:end] {
		if c.moveOf(e) == nil {
			continue
		}
		if id := (record.Sighting{Record: c.t.recordOf(e)}).Goroutine(); g == nil || g.id != id {
			g = c.p.goroutines[id]
		}
		if g != nil && !g.isListed {
			g.isListed, c.goroutines = true, append(c.goroutines, g)
		}
	}
}

// moveOf returns nil for a record that stays where it is.
func (c *coarsener) moveOf(e entry) *move {
	if moves := c.t.blocks[e.block].moves; moves != nil {
		return &moves[e.offset/record.HeaderSize]
	}
	return nil
}

func (c *coarsener) rewriteAll() {
	p := c.p
	for _, thread := range c.threads {
		c.rewriteSlices(thread)
		c.rewriteSends(thread)
		for _, x := range [...]*index{&thread.transfers, &thread.blocks, &thread.sightings, &thread.contexts, &thread.stalls} {
			c.rewrite(x)
		}
	}
	for _, x := range [...]*index{&p.passes[0], &p.passes[1], &p.readied, &p.dials, &p.queued} {
		c.rewrite(x)
	}
	for _, s := range c.sockets {
		c.rewrite(&s.transfers)
		c.rewrite(&s.events)
	}
	for _, g := range c.goroutines {
		c.rewrite(&g.sightings)
		g.isListed = false
		if len(g.sightings) == 0 {
			delete(p.goroutines, g.id)
			p.charge(-goroutineCost)
		}
	}
	p.cpus = slices.DeleteFunc(p.cpus, func(cpu *cpuRuns) bool { c.rewrite(&cpu.runs); return len(cpu.runs) == 0 })
	for device, x := range c.t.devices {
		if p.usesDevices {
			c.rewrite(x)
		}
		if len(*x) == 0 {
			delete(c.t.devices, device)
		}
	}
}

// rewriteSends rewrites the indexes of the traces whose ids a thread sent in the blocks.
func (c *coarsener) rewriteSends(thread *Thread) {
	if len(c.p.sends) == 0 {
		return
	}
	var last *index
	first, end := thread.transfers.within(c.during)
	for _, e := range thread.transfers[first:end] {
		if c.moveOf(e) == nil {
			continue
		}
		send := record.Transfer{Record: c.t.recordOf(e)}
		trace, _, ok := send.Traceparent()
		if !ok || !send.IsSend() {
			continue
		}
		if x := c.p.sends[trace]; x != nil && x != last {
			if c.rewrite(x); len(*x) == 0 {
				delete(c.p.sends, trace)
				c.p.charge(-traceCost)
			}
			last = x
		}
	}
}

// relocate returns the entry of a marked record in its new place.
func (c *coarsener) relocate(e entry, m *move) entry {
	if m.state != copied {
		to := c.p.store(c.t.recordOf(e), c.to)
		*m = move{to.block, to.offset, copied}
	}
	e.block, e.offset = m.block, m.offset
	c.t.noteEntry(e)
	return e
}

// rewrite takes the unmarked records out of an index, and has it refer to the copies of the others.
func (c *coarsener) rewrite(x *index) {
	first, end := x.within(c.during)
	kept, isCut := (*x)[:first], false
	for _, e := range (*x)[first:end] {
		if m := c.moveOf(e); m != nil && m.state == unwanted {
			isCut = true
			continue
		} else if m != nil {
			e = c.relocate(e, m)
		}
		e.isCut, isCut = e.isCut || isCut, false
		kept = append(kept, e)
	}
	// Records that are dropped outright are the oldest, and the process's KeptFrom says that they are gone.
	if isCut && end < len(*x) && c.to != dropped {
		(*x)[end].isCut = true
	}
	x.replaceUpTo(end, kept)
}

// replaceUpTo removes the entries from the end of kept, which is the start of the index, up to a position.
func (x *index) replaceUpTo(end int, kept index) {
	if len(kept) == end {
		return
	}
	*x = append(kept, (*x)[end:]...)
	if len(*x) < cap(*x)/3 {
		*x = append(make(index, 0, len(*x)+len(*x)/2), *x...)
	}
}

// sumDuration is how long a sum of a tier lasts at most.
func sumDuration(level int) time.Duration {
	if level >= longSumTier {
		return min(4*grainsPerSum*grains[level], record.MaxSumDuration)
	}
	return grainsPerSum * grains[level]
}

// rewriteSlices is rewrite for a thread's slices, which must still adjoin: each series of unmarked slices becomes a sum.
func (c *coarsener) rewriteSlices(thread *Thread) {
	if c.to == dropped || c.isFleeting(thread) {
		c.rewrite(&thread.slices)
		return
	}
	x := thread.slices
	first, end := x.within(c.during)
	kept, longest := x[:first], sumDuration(c.to)
	for i := first; i < end; {
		// The series is x[i:next].
		next, limit := i, c.t.recordOf(x[i]).Start().Add(longest)
		for ; next < end && x[next].at <= limit; next++ {
			if m := c.moveOf(x[next]); m == nil || m.state != unwanted {
				break
			}
		}
		if next-i >= minSummed || next-i > 1 && c.t.recordOf(x[i]).Type() == record.TypeSum {
			kept, i = append(kept, c.sumOf(x[i:next])), next
			continue
		}
		e := x[i]
		if m := c.moveOf(e); m != nil {
			e = c.relocate(e, m)
		}
		kept = append(kept, e)
		i++
	}
	thread.slices.replaceUpTo(end, kept)
}

func (c *coarsener) sumOf(series index) entry {
	for _, e := range series {
		slice := c.t.recordOf(e)
		c.summer.Add(slice, slice.Type() == record.TypeWait && c.t.Syscalls.Class(record.Wait{Record: slice}.Syscall()) == syscalls.Epoll)
	}
	c.sum = c.summer.AppendSum(c.sum[:0])
	c.summer.Reset()
	e := c.p.store(c.sum, c.to)
	c.t.noteEntry(e)
	return e
}
