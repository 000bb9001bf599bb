package timeline

import (
	"slices"
	"unsafe"

	"github.com/underspan/underspan/internal/model/record"
)

// entry locates a record. It holds no pointer, so the garbage collector never
// scans an index.
type entry struct {
	at     record.Time
	chunk  uint32
	offset uint32
}

// entryCost allows for the room that append leaves.
const entryCost = 3 * int(unsafe.Sizeof(entry{})) / 2

// index lists records in order of time.
type index []entry

// maxOvertaken bounds the later records that may have been added before a record.
const maxOvertaken = 4096

// add is quick because records come almost in order. It reports false for a record that is too far out of order.
func (x *index) add(e entry) bool {
	if n := len(*x) - maxOvertaken; n > 0 && (*x)[n].at > e.at {
		return false
	}
	if len(*x) == cap(*x) { // append grows a long list by a quarter, and so copies it five times over
		*x = append(make(index, 0, max(2, len(*x)+3*len(*x)/4+1)), *x...)
	}
	*x = append(*x, e)
	list := *x
	for i := len(list) - 1; i > 0 && list[i-1].at > e.at; i-- {
		list[i], list[i-1] = list[i-1], e
	}
	return true
}

// cut says which chunks have been dropped, and when the latest of their records ended.
type cut struct {
	first  uint32 // the oldest that is left
	latest record.Time
}

// trim forgets the records of dropped chunks.
func (x *index) trim(c cut) {
	n := Records{index: *x}.Search(c.latest + 1)
	kept := len(slices.DeleteFunc((*x)[:n], func(e entry) bool { return e.chunk < c.first }))
	list := append((*x)[:kept], (*x)[n:]...)
	if len(list) < cap(list)/2 {
		list = slices.Clone(list)
	}
	*x = list
}

// Records is a list of records in order of time, good until the next Add.
type Records struct {
	index    index
	timeline *Timeline
}

// Len is the number of records.
func (r Records) Len() int { return len(r.index) }

// At returns the i-th record.
func (r Records) At(i int) record.Record {
	e := r.index[i]
	rec := record.Record(r.timeline.chunks[e.chunk-r.timeline.firstChunk].records[e.offset:])
	return rec[:rec.Size()]
}

// Time is the time by which the i-th record is ordered: its end, unless the list
// says otherwise.
func (r Records) Time(i int) record.Time { return r.index[i].at }

// Count is the number of records whose time lies in an interval, but not at its end.
func (r Records) Count(during Interval) int { return r.Search(during.To) - r.Search(during.From) }

// Search returns the position of the first record whose time is t or later.
func (r Records) Search(t record.Time) int {
	// Times are far from overflow, so the sign of a difference stands in for a branch
	// that could not be predicted.
	base, n := 0, len(r.index)
	for n > 1 {
		half := n >> 1
		base += half & int((r.index[base+half-1].at-t)>>63)
		n -= half
	}
	if n == 1 && r.index[base].at < t {
		base++
	}
	return base
}
