package api

import (
	"cmp"
	"context"
	"math"
	"math/big"
	"slices"

	"golang.org/x/sync/errgroup"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/present/compare"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

const (
	maxCompared = 2000
	maxSampled  = 1000
	maxProfiled = 30
	maxStacks   = 2000
)

// side holds the spans that were read for one side of a comparison.
type side struct {
	spans []*pb.Span
	// sampled holds further spans that carry thread states, if spans is only a part of those that
	// matched.
	sampled []*pb.Span
	sample  *pb.Sample
}

func (s side) set() *compare.Set {
	set, read := compare.SetOf(s.spans), map[[2]string]bool{}
	for _, span := range s.spans {
		read[[2]string{span.TraceId, span.SpanId}] = true
	}
	for _, span := range s.sampled {
		if !read[[2]string{span.TraceId, span.SpanId}] {
			set.AddSample(span)
		}
	}
	return set
}

func (s *dashboardService) CompareSpans(ctx context.Context, r *pb.CompareSpansRequest) (*pb.CompareSpansResponse, error) {
	if s.Store == nil {
		return nil, errNoStore()
	}
	var before, after side
	reading, readCtx := errgroup.WithContext(ctx)
	reading.Go(func() error { return s.read(readCtx, r.After, &after) })
	if r.Before != nil {
		reading.Go(func() error { return s.read(readCtx, r.Before, &before) })
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	var result *pb.CompareSpansResponse
	if r.Before == nil {
		before = side{spans: after.spans, sample: &pb.Sample{Matched: after.sample.Matched, Read: after.sample.Read}}
		result = comparison(compare.Sets(after.set().Split(compare.SlowQuantile)))
	} else {
		result = comparison(compare.Sets(before.set(), after.set()))
	}
	result.Before, result.After = before.sample, after.sample
	op := result.Profiled
	if op == nil {
		return result, nil
	}
	b, a := before.of(op), after.of(op)
	if r.Before == nil {
		slices.SortFunc(b, func(x, y *pb.Span) int { return cmp.Compare(x.DurationNano, y.DurationNano) })
		b, a = b[:op.Breakdown.SpansBefore], b[len(b)-int(op.Breakdown.SpansAfter):]
	}
	samplesBefore, err := s.samples(ctx, b, before.sample)
	if err != nil {
		return nil, err
	}
	samplesAfter, err := s.samples(ctx, a, after.sample)
	stacks := compare.Stacks(samplesBefore, samplesAfter)
	slices.SortStableFunc(stacks, func(x, y compare.Stack) int { return cmp.Compare(max(y.Before, y.After), max(x.Before, x.After)) })
	for _, stack := range stacks[:min(len(stacks), maxStacks)] {
		stack.Name = "" // the name only repeats the frames
		result.Stacks = append(result.Stacks, &pb.StackChange{Frames: stack.Frames, Change: change(stack.Change)})
	}
	result.StacksOmitted = uint32(len(stacks) - len(result.Stacks))
	return result, err
}

// read fills a side with up to maxCompared spans, spread evenly over a filter's window.
func (s *dashboardService) read(ctx context.Context, given *pb.SpanFilter, into *side) error {
	f, err := spanFilter(given)
	if err != nil {
		return err
	}
	stored, err := s.Store.Extent(ctx)
	if err != nil {
		return storeError(err)
	}
	f.Window = fitWindow(given, f.Window, stored)
	f, into.sample = withoutNested(f), &pb.Sample{}
	cells, err := s.Store.Cells(ctx, f, math.MaxInt64)
	if err != nil {
		return storeError(err)
	}
	for _, c := range cells {
		into.sample.Matched += c.Spans
	}
	if into.sample.Matched > maxCompared {
		for f.OneIn = max(3, int64(into.sample.Matched/(maxCompared*9/10))+1); f.OneIn == 5 || !big.NewInt(f.OneIn).ProbablyPrime(0); {
			f.OneIn++
		}
	}
	into.spans, err = s.Store.Spans(ctx, f, store.Page{Limit: maxCompared})
	into.sample.Read = uint32(len(into.spans))
	if err == nil && f.OneIn > 1 && slices.ContainsFunc(into.spans, rows.OmitsStates) {
		f.OneIn = 0
		into.sampled, err = s.Store.Sampled(ctx, f, maxSampled)
	}
	return storeError(err)
}

func (s side) of(op *pb.OperationChange) []*pb.Span {
	return slices.DeleteFunc(slices.Clone(s.spans), func(span *pb.Span) bool { return span.Service != op.Service || span.Name != op.Name })
}

// samples returns the stack samples of up to maxProfiled spans, spread evenly over a list. Only
// spans with a full verdict have stack samples.
func (s *dashboardService) samples(ctx context.Context, spans []*pb.Span, count *pb.Sample) ([]*pb.Event, error) {
	spans = slices.DeleteFunc(slices.Clone(spans), func(span *pb.Span) bool { return !rows.IsFull(span) })
	found := make([][]*pb.Event, min(len(spans), maxProfiled))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(2)
	for i := range found {
		span := spans[i*len(spans)/len(found)]
		reading.Go(func() error {
			t, err := s.Store.Trace(ctx, span.TraceId, store.Events)
			if err == nil {
				found[i] = slices.DeleteFunc(t.Events, func(e *pb.Event) bool { return e.Kind != profile.SampleKind || e.SpanId != span.SpanId })
			}
			return err
		})
	}
	err := reading.Wait()
	for _, events := range found {
		count.Profiled += uint32(min(1, len(events)))
	}
	return slices.Concat(found...), storeError(err)
}

func comparison(r *compare.Result) *pb.CompareSpansResponse {
	response := &pb.CompareSpansResponse{Total: breakdown(r.Total)}
	for _, op := range r.Operations[:min(len(r.Operations), maxTallies)] {
		o := &pb.OperationChange{Service: op.Service, Name: op.Name, Median: change(op.Median), P95: change(op.P95), Breakdown: breakdown(op.Breakdown)}
		response.Operations = append(response.Operations, o)
		if response.Profiled == nil && min(op.SpansBefore, op.SpansAfter) > 0 {
			response.Profiled = o
		}
	}
	response.OperationsOmitted = uint32(len(r.Operations) - len(response.Operations))
	return response
}

func breakdown(b compare.Breakdown) *pb.Breakdown {
	each := func(changes []compare.Change) (list []*pb.Change) {
		for _, c := range changes {
			list = append(list, change(c))
		}
		return list
	}
	basis := func(b compare.Basis) *pb.Basis {
		return &pb.Basis{Estimated: uint32(b.Estimated), Sampled: uint32(b.Sampled), Unsure: uint32(b.Unsure)}
	}
	return &pb.Breakdown{
		BasisBefore: basis(b.BasisBefore), BasisAfter: basis(b.BasisAfter),
		SpansBefore: uint32(b.SpansBefore), SpansAfter: uint32(b.SpansAfter), Mean: change(b.Mean),
		States: each(b.States), Causes: each(b.Causes), Culprits: each(b.Culprits),
	}
}

func change(c compare.Change) *pb.Change {
	return &pb.Change{Name: c.Name, BeforeMs: c.Before, AfterMs: c.After, Judged: c.Judged, LowMs: c.Low, HighMs: c.High, Confidence: c.Confidence}
}
