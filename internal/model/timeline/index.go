package timeline

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/underspan/underspan/internal/model/record"
)

// entry locates a record. It holds no pointer, so the garbage collector never
// scans an index.
type entry struct {
	at     record.Time
	block  blockID
	offset uint16
	// isCut is set if the list has lost the records just before this one.
	isCut bool
}

// entryCost allows for the room that append leaves.
const entryCost = 3 * int(unsafe.Sizeof(entry{})) / 2

// index lists records in order of time.
type index []entry

// maxOvertaken is how many later entries are moved at once to make room for an entry.
const maxOvertaken = 32

// add is quick because records come almost in order. It reports false, and does nothing, for an
// entry that belongs farther back than maxOvertaken.
func (x *index) add(e entry) bool {
	n := len(*x)
	if n == cap(*x) { // append grows a long list by a quarter, and so copies it five times over
		*x = append(make(index, 0, max(2, n+3*n/4+1)), *x...)
	}
	list := (*x)[:n+1]
	if n > maxOvertaken && list[n-1].at > e.at && list[n-maxOvertaken].at > e.at {
		return false
	}
	for ; n > 0 && list[n-1].at > e.at; n-- {
		list[n] = list[n-1]
	}
	list[n], *x = e, list
	return true
}

// merge adds entries of any times. It reorders them.
func (x *index) merge(late index) {
	slices.SortStableFunc(late, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	i, list := len(*x)-1, append(*x, late...)
	for j := len(late) - 1; j >= 0; {
		if i >= 0 && list[i].at > late[j].at {
			list[i+j+1] = list[i]
			i--
		} else {
			list[i+j+1] = late[j]
			j--
		}
	}
	*x = list
}

// search returns the position of the first entry whose time is t or later.
func (x index) search(t record.Time) int {
	// Times are far from overflow, so the sign of a difference stands in for a branch
	// that could not be predicted.
	base, n := 0, len(x)
	for n > 1 {
		half := n >> 1
		base += half & int((x[base+half-1].at-t)>>63)
		n -= half
	}
	if n == 1 && x[base].at < t {
		base++
	}
	return base
}

// searchCold is search for a list that is unlikely to be in the CPU's caches, where each step waits for memory.
// It begins where t would be if the entries were evenly spread, and looks at the whole list only if that is far off.
func (x index) searchCold(t record.Time) int {
	const reach, maxGuesses = 8, 2
	if len(x) < 16*reach || t <= x[0].at {
		return x.search(t)
	}
	last := len(x) - 1
	if t > x[last].at {
		return len(x)
	}
	perTime, guess := float64(last)/float64(x[last].at-x[0].at), 0
	for range maxGuesses {
		guess = min(max(reach, guess+int(perTime*float64(t-x[guess].at))), last-reach)
		if x[guess-reach].at < t && t <= x[guess+reach].at {
			return guess - reach + x[guess-reach:guess+reach].search(t)
		}
	}
	return x.search(t)
}

// within returns the positions that delimit the entries of an interval.
func (x index) within(during Interval) (first, end int) {
	if len(x) == 0 || x[0].at > during.To || x[len(x)-1].at < during.From {
		return 0, 0
	}
	// The caller goes through the entries anyway, and reading them in order is far quicker than a search of cold memory.
	end = len(x)
	if x[end-1].at > during.To {
		end = x.search(during.To + 1)
	}
	for first = end; first > 0 && x[first-1].at >= during.From; {
		first--
	}
	return first, end
}

// Records is a list of records in order of time. The list and its records are good until the next Add.
type Records struct {
	index    index
	timeline *Timeline
}

// Timeline returns the timeline that holds the records.
func (r Records) Timeline() *Timeline { return r.timeline }

// Len is the number of records.
func (r Records) Len() int { return len(r.index) }

// At returns the i-th record.
func (r Records) At(i int) record.Record { return r.timeline.recordOf(r.index[i]) }

// Time is the time by which the i-th record is ordered: its end, unless the list
// says otherwise.
func (r Records) Time(i int) record.Time { return r.index[i].at }

// IsCut reports whether there is an i-th record, and coarsening has taken out the records just
// before it. Nothing may then be inferred from the record being next to the one before.
func (r Records) IsCut(i int) bool { return i < len(r.index) && r.index[i].isCut }

// Count is the number of records whose time lies in an interval, but not at its end.
func (r Records) Count(during Interval) int { return r.Search(during.To) - r.Search(during.From) }

// Search returns the position of the first record whose time is t or later.
func (r Records) Search(t record.Time) int { return r.index.search(t) }
