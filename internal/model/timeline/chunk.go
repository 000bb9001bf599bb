// Package timeline keeps the recent records of one node, indexed by process,
// thread and goroutine, within a limit of age and of bytes. Each process keeps
// its own records, and they are coarsened as they age: see expire.go.
//
// A [Timeline] is not safe for concurrent use with [Timeline.Add]; any number of
// readers may share it otherwise.
package timeline

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// Source is one run of one receiver.
type Source struct {
	ID   string
	Host string
	Arch string // a GOARCH, which gives syscall numbers their meaning
}

// Chunk is what a receiver sends at a time. Chunks come even when nothing
// happened, to advance the watermark.
type Chunk struct {
	Source Source
	// Sequence counts from 1. A missing number is a gap.
	Sequence uint64
	// From and To are the previous chunk's watermark and this one's. Every run
	// that began before To, and every wait that ended before it, is in this chunk
	// or an earlier one.
	From, To record.Time
	// Read is when the records were read, and when WallOffset was measured.
	Read record.Time
	// WallOffset is Unix time less kernel time.
	WallOffset time.Duration
	// Lost counts the records that the kernel could not write since From.
	Lost uint64
	// Probes names the groups that have been attached since From, and Shed each
	// [Detail] that was left out for its cost.
	Probes, Shed []string
	// Last marks the chunk after which the receiver stopped.
	Last    bool
	Records []byte
}

// Interval is a stretch of kernel time.
type Interval struct{ From, To record.Time }

// Duration is the interval's length.
func (i Interval) Duration() time.Duration { return i.To.Sub(i.From) }

// Contains reports whether t lies in the interval or on its edge.
func (i Interval) Contains(t record.Time) bool { return i.From <= t && t <= i.To }

// Overlaps reports whether the intervals share a moment.
func (i Interval) Overlaps(j Interval) bool { return i.From <= j.To && j.From <= i.To }

// Clip returns the part of i that lies in j. It is empty if there is none.
func (i Interval) Clip(j Interval) Interval {
	from := max(i.From, j.From)
	return Interval{from, max(from, min(i.To, j.To))}
}

// Clamp returns the moment of the interval that is nearest to t.
func (i Interval) Clamp(t record.Time) record.Time { return max(i.From, min(t, i.To)) }

// Around returns the interval that reaches as far before a moment as after it.
func Around(at record.Time, reach time.Duration) Interval {
	return Interval{at.Add(-reach), at.Add(reach)}
}

// Of returns the time that a record covers.
func Of(r record.Record) Interval { return Interval{r.Start(), r.End()} }
