package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/store"
)

const (
	overviewSteps = 90
	maxTallies    = 50
	maxExamples   = 10
)

// withoutNested narrows a filter so that no time is counted twice, by a span and by its parent: to
// entry spans, or to the spans that are business events. A filter by name is left as it is.
func withoutNested(f store.SpanFilter) store.SpanFilter {
	if f.Fields.GetName() == "" {
		f.OwnEvents = f.Fields.GetBusinessEvent() != "" || f.Fields.GetBusinessId() != ""
		f.EntryOnly = !f.OwnEvents
	}
	return f
}

// fitWindow fills in the ends of a window that the given filter left out, and clips its start to
// that of the stored spans.
func fitWindow(given *pb.SpanFilter, w, stored store.Window) store.Window {
	if given.GetTo() == nil {
		// Stop at the present, since one node's clock may be ahead.
		w.To = max(w.From, min(stored.To, max(stored.From+1, time.Now().UnixNano())))
	}
	if given.GetFrom() == nil {
		w.From = w.To - int64(defaultWindow)
	}
	w.From = min(w.To, max(w.From, stored.From))
	return w
}

// stepOf returns the smallest round step that cuts a window into at most overviewSteps.
func stepOf(w store.Window) time.Duration {
	const ms, s, m, h = time.Millisecond, time.Second, time.Minute, time.Hour
	minStep := time.Duration((w.To - w.From) / overviewSteps)
	for _, step := range []time.Duration{
		10 * ms, 20 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms, s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 20 * m, 30 * m, h, 2 * h, 6 * h, 12 * h,
	} {
		if step >= minStep {
			return step
		}
	}
	return minStep.Truncate(24*h) + 24*h
}

func instant(nanos int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(0, nanos)) }

func (s *dashboardService) GetOverview(ctx context.Context, r *pb.GetOverviewRequest) (*pb.GetOverviewResponse, error) {
	if s.Store == nil {
		return nil, errNoStore()
	}
	f, err := spanFilter(r.Filter)
	if err != nil {
		return nil, err
	}
	stored, err := s.Store.Extent(ctx)
	if err != nil {
		return nil, storeError(err)
	}
	f.Window = fitWindow(r.Filter, f.Window, stored)
	f, step := withoutNested(f), stepOf(f.Window)
	response := &pb.GetOverviewResponse{From: instant(f.From), To: instant(f.To), Step: durationpb.New(step), BoundsNano: store.Bounds}
	if stored.To == 0 {
		return response, nil
	}
	response.FirstStored, response.LastStored = instant(stored.From), instant(stored.To-1)
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		cells, err := s.Store.Cells(ctx, f, int64(step))
		for _, c := range cells {
			response.Cells = append(response.Cells, &pb.Cell{Step: c.Step, Bound: uint32(c.Bound), RootCause: c.RootCause, Spans: c.Spans, LostMs: c.LostMs})
		}
		return err
	})
	work.Go(func() error { return s.rank(ctx, f, response) })
	return response, storeError(work.Wait())
}

// rank fills in the response's Culprits, Operations and BusinessEvents, with their examples.
func (s *dashboardService) rank(ctx context.Context, f store.SpanFilter, response *pb.GetOverviewResponse) error {
	entryOnly := f.EntryOnly
	f.EntryOnly = false // a business event may be any span
	groups, err := s.Store.Groups(ctx, f)
	if err != nil {
		return err
	}
	response.Truncated = len(groups) > store.MaxGroups
	shown := map[*pb.Tally]store.Group{}
	counts := func(g store.Group) bool { return g.Entry || !entryOnly }
	response.Culprits = tally(groups, shown, func(g store.Group) ([2]string, bool) {
		return [2]string{g.RootCause, g.Culprit}, counts(g) && g.LostMs > 0
	})
	response.Operations = tally(groups, shown, func(g store.Group) ([2]string, bool) { return [2]string{g.Service, g.Name}, counts(g) })
	response.BusinessEvents = tally(groups, shown, func(g store.Group) ([2]string, bool) { return [2]string{g.Event}, g.Event != "" })
	if len(shown) == 0 {
		return nil
	}
	for _, g := range shown {
		if !slices.Contains(f.Starts, g.LongestAt) {
			f.Starts = append(f.Starts, g.LongestAt)
		}
	}
	spans, err := s.Store.Spans(ctx, f, store.Page{Limit: maxPage})
	for _, span := range spans {
		span.Attributes, span.ResourceAttributes = nil, nil
		for t, g := range shown {
			if span.DurationNano == g.Longest && store.GroupOf(span) == g.GroupKey {
				t.Example = span
			}
		}
	}
	return err
}

// tally sums groups, which must be sorted costliest first, by a key. For each of the first
// maxExamples tallies it records in shown the group from which to take an example.
func tally(groups []store.Group, shown map[*pb.Tally]store.Group, keyOf func(store.Group) (key [2]string, counts bool)) (list []*pb.Tally) {
	index, first := map[[2]string]*pb.Tally{}, map[*pb.Tally]store.Group{}
	for _, g := range groups {
		key, counts := keyOf(g)
		if !counts || g.Spans == 0 {
			continue
		}
		t := index[key]
		if t == nil {
			t = &pb.Tally{Service: g.Service, Name: g.Name, RootCause: g.RootCause, Culprit: g.Culprit, BusinessEvent: g.Event}
			index[key], first[t], list = t, g, append(list, t)
		}
		t.MeanMs = (t.MeanMs*float64(t.Spans) + g.TotalMs) / float64(t.Spans+g.Spans)
		t.Spans, t.Slowed, t.Missed, t.LostMs = t.Spans+g.Spans, t.Slowed+g.Slowed, t.Missed+g.Missed, t.LostMs+g.LostMs
	}
	slices.SortStableFunc(list, func(a, b *pb.Tally) int { return cmp.Compare(b.LostMs, a.LostMs) })
	for _, t := range list[:min(len(list), maxExamples)] {
		shown[t] = first[t]
	}
	return list[:min(len(list), maxTallies)]
}
