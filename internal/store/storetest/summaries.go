package storetest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/rows"
	"github.com/underspan/underspan/internal/store"
)

// summaries checks a filter's cells and groups against its spans, whose times are whole milliseconds.
func summaries(t *testing.T, s store.Store, f store.SpanFilter, chosen []*pb.Span) {
	const step = 7e9
	wantCells, wantGroups := map[store.CellKey]store.Cell{}, map[store.GroupKey]store.Group{}
	for _, span := range chosen {
		key := store.CellKey{Step: span.StartTimeUnixNano / step, Bound: store.BoundOf(span.DurationNano), RootCause: span.Verdict.GetRootCause()}
		lost, g := store.LostMs(span), wantGroups[store.GroupOf(span)]
		wantCells[key] = store.Cell{CellKey: key, Spans: wantCells[key].Spans + 1, LostMs: wantCells[key].LostMs + lost}
		g.GroupKey, g.Spans, g.LostMs, g.TotalMs = store.GroupOf(span), g.Spans+1, g.LostMs+lost, g.TotalMs+float64(span.DurationNano)/1e6
		if g.Longest = max(g.Longest, span.DurationNano); lost > 0 {
			g.Slowed++
		}
		if store.Missed(span) {
			g.Missed++
		}
		wantGroups[g.GroupKey] = g
	}
	cells, err := s.Cells(t.Context(), f, step)
	require.NoError(t, err)
	require.Len(t, cells, len(wantCells))
	assert.True(t, slices.IsSortedFunc(cells, store.CompareCells))
	for _, c := range cells {
		assert.Equal(t, wantCells[c.CellKey], c)
	}
	groups, err := s.Groups(t.Context(), f)
	require.NoError(t, err)
	require.Len(t, groups, len(wantGroups))
	for i, g := range groups {
		assert.True(t, slices.ContainsFunc(chosen, func(s *pb.Span) bool {
			return store.GroupOf(s) == g.GroupKey && s.StartTimeUnixNano == g.LongestAt && s.DurationNano == g.Longest
		}), "no span is the longest of %v", g)
		g.LongestAt = 0
		assert.Equal(t, wantGroups[g.GroupKey], g)
		assert.True(t, i == 0 || groups[i-1].LostMs >= g.LostMs, "out of order: %v", groups)
	}
}

func manyKinds(t *testing.T, s store.Store) {
	b, now := &rows.Batch{}, time.Now().UnixNano()
	for n := range store.MaxGroups + 5 {
		b.Spans = append(b.Spans, &pb.Span{
			TraceId: TraceID(n).String(), SpanId: "0000000000000001", StartTimeUnixNano: now, DurationNano: 1e12,
			Name: fmt.Sprint("GET /users/", n), Verdict: &pb.Verdict{RootCause: "sleep", ImpactMs: float64(n)},
		})
	}
	require.NoError(t, s.Write(t.Context(), b))
	groups, err := s.Groups(t.Context(), store.SpanFilter{Window: store.Always})
	require.NoError(t, err)
	require.Len(t, groups, store.MaxGroups+1)
	assert.Equal(t, fmt.Sprint("GET /users/", store.MaxGroups+4), groups[0].Name)
}
