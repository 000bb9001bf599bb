package store

import (
	"cmp"
	"math/bits"
	"slices"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/storage/rows"
)

// ImpactMs is the whole time that a span spent on its root cause, even if its operation usually
// spends as much. That may include time in a queue before the span began.
func ImpactMs(s *pb.Span) float64 {
	return min(max(s.GetVerdict().GetImpactMs(), 0), rows.LatencyMs(s))
}

// LostMs is what a span's root cause cost it beyond its operation's usual duration. A healthy
// span may have a verdict too, for its largest share, and many of those would drown an incident.
func LostMs(s *pb.Span) float64 {
	lost := ImpactMs(s)
	usual := s.Attributes.GetFields()[attr.Baseline].GetNumberValue()
	if excess := rows.LatencyMs(s) - usual; usual > 0 && excess < usual/5 { // the judge's threshold for a slow span
		return 0
	} else if usual > 0 {
		return min(lost, excess)
	}
	return lost
}

// Missed reports whether a span is a business event that missed its deadline or window.
func Missed(s *pb.Span) bool { return s.Attributes.GetFields()[domain.AttrMissed].GetBoolValue() }

// OwnEvent returns the span's business event, or "" if it has none or only inherits one from an
// ancestor.
func OwnEvent(s *pb.Span) string {
	if s.GetBusiness().GetInherited() {
		return ""
	}
	return s.GetBusiness().GetEvent()
}

// Bounds are the lower bounds of the duration buckets, in nanoseconds: ten to a decade, from a
// microsecond to a day.
var Bounds = func() []int64 {
	bounds := []int64{0}
	for unit := int64(10); unit < 1e12; unit *= 10 {
		for _, n := range []int64{100, 125, 160, 200, 250, 320, 400, 500, 630, 800} {
			bounds = append(bounds, n*unit)
		}
	}
	return bounds
}()

// BoundOf returns the index in Bounds of the bucket that holds a duration.
func BoundOf(duration int64) int {
	i := int(boundOfOctave[bits.Len64(uint64(max(0, duration)))])
	for i+1 < len(Bounds) && Bounds[i+1] <= duration {
		i++
	}
	return i
}

// boundOfOctave maps a duration's bit length to the first bucket that can hold it. It spares
// BoundOf a binary search, whose branches would dominate the time of a summary.
var boundOfOctave = func() (table [64]uint8) {
	for length := 1; length < len(table); length++ {
		above, _ := slices.BinarySearch(Bounds, 1<<(length-1)+1)
		table[length] = uint8(above - 1)
	}
	return table
}()

// CellKey identifies a cell of the latency heat map: a time step, an index in Bounds, and a root
// cause, which is empty for spans without a verdict.
type CellKey struct {
	Step      int64
	Bound     int
	RootCause string
}

// Cell sums the spans of one key.
type Cell struct {
	CellKey
	Spans  uint64
	LostMs float64
}

// CompareCells orders cells by their keys.
func CompareCells(a, b Cell) int {
	return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Bound, b.Bound), cmp.Compare(a.RootCause, b.RootCause))
}

// MaxGroups bounds the groups that Store.Groups tells apart.
const MaxGroups = 10_000

// GroupKey is what the spans of a group have in common. Event is their OwnEvent.
type GroupKey struct {
	Service, Name, RootCause, Culprit, Event string
	Entry                                    bool
}

// GroupOf returns the key of a span's group.
func GroupOf(s *pb.Span) GroupKey {
	return GroupKey{s.Service, s.Name, s.Verdict.GetRootCause(), s.Verdict.GetCulprit().GetName(), OwnEvent(s), s.Entry}
}

// Group sums the spans that have one GroupKey.
type Group struct {
	GroupKey
	// Slowed counts the spans whose LostMs is positive, and Missed those for which Missed is true.
	Spans, Slowed, Missed uint64
	LostMs, TotalMs       float64
	// Longest and LongestAt are the duration and the start of the longest span.
	Longest, LongestAt int64
}
