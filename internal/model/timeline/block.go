package timeline

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// The bytes that each thing costs in memory, map entries included.
const (
	blockCost     = 128
	processCost   = 1024
	threadCost    = 352
	goroutineCost = 112
	traceCost     = 96
	socketCost    = 576
	nameCost      = 96
)

const (
	// A block's capacity doubles from minBlockBytes to maxBlockBytes. Only a single record can make it larger.
	minBlockBytes, maxBlockBytes = 256, 16 << 10
	// maxBlockTime bounds the time that a block of new records covers, since records age a block at a time.
	maxBlockTime = 4 * time.Second
	// Up to one part in spareShare of the timeline's memory is kept in emptied blocks, for reuse.
	spareShare = 32
)

// blockID is a position in Timeline.blocks.
type blockID uint32

// block holds records of one process, all of one tier.
type block struct {
	records []byte
	// moves is set while the block is being coarsened. It has an element for each record, at its
	// offset over the least size of a record.
	moves []move
	owner *Process
	// keys reaches from the earliest to the latest time of the entries that refer to the block.
	keys Interval
	// cost is the memory of the block and of those entries.
	cost int
	tier int
	// step is the coarsener's step that filled the block, or 0. One step's blocks cover the same time, so they move on together.
	step uint64
}

// tier lists a process's blocks of one grain, the oldest first.
type tier struct {
	blocks []blockID
	bytes  int
	// merged counts the first blocks, whose sums have been merged across the steps that made them.
	merged int
	// until is the latest time up to which the process's records have been coarsened to this tier or beyond.
	until record.Time
}

func (t *Timeline) recordOf(e entry) record.Record {
	r := record.Record(t.blocks[e.block].records[e.offset:])
	return r[:r.Size()]
}

// store copies a record into one of a process's tiers, and returns an entry for it.
func (p *Process) store(r record.Record, level int) entry {
	t, ids := p.timeline, p.tiers[level].blocks
	var id blockID
	if len(ids) > 0 {
		id = ids[len(ids)-1]
	}
	isFull := len(ids) > 0 && len(t.blocks[id].records)+len(r) > maxBlockBytes
	if len(ids) == 0 || isFull || level == 0 && r.End().Sub(t.blocks[id].keys.From) > maxBlockTime || level > 0 && t.blocks[id].step != t.coarsener.step {
		id = p.newBlock(level, r.End())
	}
	b := &t.blocks[id]
	if size := len(b.records) + len(r); size > cap(b.records) && (isFull || level > 0) {
		b.resize(max(size, maxBlockBytes))
	} else if size > cap(b.records) {
		b.resize(max(size, min(maxBlockBytes, max(minBlockBytes, 2*cap(b.records)))))
	}
	e := entry{at: r.End(), block: id, offset: uint16(len(b.records))}
	b.records = append(b.records, r...)
	return e
}

func (p *Process) newBlock(level int, at record.Time) blockID {
	t := p.timeline
	id := blockID(len(t.blocks))
	if last := len(t.unusedIDs) - 1; last >= 0 {
		id, t.unusedIDs = t.unusedIDs[last], t.unusedIDs[:last]
	} else {
		t.blocks = append(t.blocks, block{})
	}
	t.blocks[id] = block{owner: p, tier: level, keys: Interval{at, at}}
	t.blocks[id].charge(blockCost)
	if level > 0 {
		t.blocks[id].step = t.coarsener.step
	}
	p.tiers[level].blocks = append(p.tiers[level].blocks, id)
	return id
}

func (b *block) resize(capacity int) {
	t, old := b.owner.timeline, b.records
	b.charge(capacity - cap(old))
	if last := len(t.spare) - 1; capacity == maxBlockBytes && last >= 0 {
		b.records, t.spare = append(t.spare[last], old...), t.spare[:last]
	} else {
		b.records = append(make([]byte, 0, capacity), old...)
	}
	t.recycle(old)
}

func (t *Timeline) recycle(memory []byte) {
	if cap(memory) == maxBlockBytes && (len(t.spare)+1)*maxBlockBytes <= t.limits.Bytes/spareShare {
		t.spare = append(t.spare, memory[:0])
	}
}

func (b *block) charge(bytes int) {
	b.cost += bytes
	b.owner.tiers[b.tier].bytes += bytes
	b.owner.charge(bytes)
}

func (p *Process) charge(bytes int) {
	p.bytes += bytes
	p.timeline.bytes += bytes
}

// noteEntry accounts for an entry that is going into an index.
func (t *Timeline) noteEntry(e entry) {
	b := &t.blocks[e.block]
	b.keys = Interval{min(b.keys.From, e.at), max(b.keys.To, e.at)}
	b.charge(entryCost)
}

// free releases a block to which no entry refers.
func (t *Timeline) free(id blockID) {
	b := &t.blocks[id]
	b.charge(-b.cost)
	t.recycle(b.records)
	*b = block{}
	t.unusedIDs = append(t.unusedIDs, id)
}
