package join

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// positionTable is a hash table of positions in a batch, each plus one, so that 0 is an empty slot. Every
// span goes through it, where a map would cost more than all the rest of a healthy span's join.
type positionTable struct{ slots []int32 }

// hashKeys are random, so that a sender cannot choose ids that collide.
var hashKeys = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64() | 1}

// reset empties the table, and makes room for some spans.
func (t *positionTable) reset(spans int) {
	const minSlotsPerSpan = 4
	size := minSlotsPerSpan << bits.Len(uint(max(1, spans)-1))
	t.slots = slices.Grow(t.slots[:0], size)[:size]
	clear(t.slots)
}

func hash(a, b uint64) int {
	const weakBits = 33 // a product's low bits depend on few bits of its factors
	high, low := bits.Mul64(a^hashKeys[0], b^hashKeys[1])
	return int((high ^ low) * hashKeys[2] >> weakBits)
}

// ofTrace returns the slot that has a span of a trace, or else the empty slot for one.
func (t *positionTable) ofTrace(spans []Span, trace *[16]byte) *int32 {
	for at := hash(binary.LittleEndian.Uint64(trace[:]), binary.LittleEndian.Uint64(trace[8:])); ; at++ {
		if slot := &t.slots[at&(len(t.slots)-1)]; *slot == 0 || spans[*slot-1].Trace == *trace {
			return slot
		}
	}
}

// ofID returns the slot that has the span with an id, or else the empty slot for it.
func (t *positionTable) ofID(spans []Span, id [8]byte) *int32 {
	for at := hash(binary.LittleEndian.Uint64(id[:]), 0); ; at++ {
		if slot := &t.slots[at&(len(t.slots)-1)]; *slot == 0 || spans[*slot-1].ID == id {
			return slot
		}
	}
}
