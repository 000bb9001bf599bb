package store

import (
	"cmp"
	"slices"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
)

// Parts chooses what is read of a trace.
type Parts uint8

// The parts of a trace, which may be combined with |.
const (
	Spans Parts = 1 << iota
	Edges
	Events
)

// MaxRows bounds the rows that are read for each part of one trace.
const MaxRows = 20_000

// Trace holds the rows of one trace, each part in order of start.
type Trace struct {
	rows.Batch
	// Truncated is set if a part has more than MaxRows.
	Truncated bool
}

// Normalize sorts each part, drops duplicate rows, and cuts it to MaxRows.
func (t *Trace) Normalize() {
	t.Spans = normalize(t, t.Spans, func(a, b *pb.Span) int {
		return cmp.Or(cmp.Compare(a.StartTimeUnixNano, b.StartTimeUnixNano), cmp.Compare(a.SpanId, b.SpanId))
	})
	t.Edges = normalize(t, t.Edges, func(a, b *pb.Edge) int {
		return cmp.Or(cmp.Compare(a.StartTimeUnixNano, b.StartTimeUnixNano), cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Id, b.Id))
	})
	t.Events = normalize(t, t.Events, CompareEvents)
}

func normalize[R any](t *Trace, list []R, compare func(a, b R) int) []R {
	slices.SortStableFunc(list, compare)
	list = slices.CompactFunc(list, func(a, b R) bool { return compare(a, b) == 0 })
	t.Truncated = t.Truncated || len(list) > MaxRows
	return list[:min(len(list), MaxRows)]
}

// CompareEvents orders events by start. Both must be of the same trace, or of no trace. It returns
// 0 only for duplicates.
func CompareEvents(a, b *pb.Event) int {
	if by := cmp.Compare(a.StartTimeUnixNano, b.StartTimeUnixNano); by != 0 {
		return by
	}
	return cmp.Or(
		cmp.Compare(a.SpanId, b.SpanId), cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Host, b.Host),
		cmp.Compare(a.Task.GetTid(), b.Task.GetTid()), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Cause, b.Cause),
		cmp.Compare(a.DurationNano, b.DurationNano), cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.Resource, b.Resource),
		slices.Compare(a.Stack, b.Stack), slices.Compare(a.WakerStack, b.WakerStack),
	)
}
