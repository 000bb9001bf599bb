package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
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
		g.Longest = max(g.Longest, span.DurationNano)
		if lost > 0 {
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

func sampled(t *testing.T, s store.Store) {
	start, all := time.Now().Add(-time.Hour), store.SpanFilter{Window: store.Always}
	var want []*pb.Span
	for batch := range 16 {
		sample := NewSample()
		for n := 10 * batch; n < 10*batch+10; n++ {
			r := Usual(n, start.Add(time.Duration(n)*time.Second))
			r.Cause, r.Events, r.Sampled, r.Ledger = "", 0, n%5 == 0, attr.Sample // an unsampled span mentions the key too, as a value
			if n%10 == 5 {
				r.Service = "other"
			}
			sample.Add(r)
		}
		for range max(1, 2-batch) { // the first is retried
			require.NoError(t, s.Write(t.Context(), sample.Batch()))
		}
		want = append(want, sample.Batch().Spans[0])
	}
	find := func(f store.SpanFilter, limit int) []*pb.Span {
		found, err := s.Sampled(t.Context(), f, limit)
		require.NoError(t, err)
		slices.SortFunc(found, func(a, b *pb.Span) int { return cmp.Compare(a.StartTimeUnixNano, b.StartTimeUnixNano) })
		return found
	}
	Same(t, want, find(store.SpanFilter{Window: store.Always, Fields: &pb.SpanFilter{Service: "payments"}}, 1000))
	few := find(all, 11)
	require.Len(t, few, 11)
	assert.Less(t, few[0].StartTimeUnixNano, want[4].StartTimeUnixNano)
	assert.Greater(t, few[10].StartTimeUnixNano, want[12].StartTimeUnixNano)
}
