package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/present/crossnode"
	"github.com/underspan/underspan/internal/storage/feed"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

const (
	maxSteps      = 2000
	defaultWindow = time.Hour
)

type evidenceService struct {
	store store.Store
	feed  *feed.Feed
}

func (s *evidenceService) SearchSpans(ctx context.Context, r *pb.SearchSpansRequest) (*pb.SearchSpansResponse, error) {
	f, err := spanFilter(r.Filter)
	if err != nil {
		return nil, err
	}
	spans, next, err := paged(f.Window, r.PageSize, r.PageToken, func(w store.Window, page store.Page) ([]*pb.Span, error) {
		f.Window = w
		return s.store.Spans(ctx, f, page)
	})
	return &pb.SearchSpansResponse{Spans: spans, NextPageToken: next}, err
}

func (s *evidenceService) ListEvents(ctx context.Context, r *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	w, err := windowOf(r.Filter.GetFrom(), r.Filter.GetTo())
	if err != nil {
		return nil, err
	} else if err := checkCause("filter.cause", r.Filter.GetCause()); err != nil {
		return nil, err
	}
	events, next, err := paged(w, r.PageSize, r.PageToken, func(w store.Window, page store.Page) ([]*pb.Event, error) {
		return s.store.Events(ctx, store.EventFilter{Window: w, Fields: r.Filter}, page)
	})
	return &pb.ListEventsResponse{Events: events, NextPageToken: next}, err
}

func (s *evidenceService) trace(ctx context.Context, given string, parts store.Parts) (*store.Trace, error) {
	id, err := rows.ParseTraceID(given)
	if err != nil {
		return nil, invalidArgument("trace_id: %w", err)
	}
	t, err := s.store.Trace(ctx, id.String(), parts)
	if err == nil && t.Len() == 0 {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("the store has nothing of the kind for trace %s: it may have had no slow span, be on its way, or have expired", id))
	}
	return t, storeError(err)
}

func (s *evidenceService) ExplainTrace(ctx context.Context, r *pb.ExplainTraceRequest) (*pb.ExplainTraceResponse, error) {
	t, err := s.trace(ctx, r.TraceId, store.Spans)
	if err != nil {
		return nil, err
	}
	from := crossnode.Focus(t.Spans)
	if r.SpanId != "" {
		i := slices.IndexFunc(t.Spans, func(span *pb.Span) bool { return strings.EqualFold(span.SpanId, r.SpanId) })
		if i < 0 {
			return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("the trace has no span %.80q", r.SpanId))
		}
		from = t.Spans[i]
	}
	response := &pb.ExplainTraceResponse{Explanation: crossnode.Explain(t.Spans, from), Truncated: t.Truncated}
	if !r.OmitSpans {
		response.Spans = t.Spans
	}
	return response, nil
}

func (s *evidenceService) GetGraph(ctx context.Context, r *pb.GetGraphRequest) (*pb.GetGraphResponse, error) {
	t, err := s.trace(ctx, r.TraceId, store.Spans|store.Edges)
	if err != nil {
		return nil, err
	}
	return &pb.GetGraphResponse{Spans: t.Spans, Edges: t.Edges, Truncated: t.Truncated}, nil
}

func (s *evidenceService) GetTimeline(ctx context.Context, r *pb.GetTimelineRequest) (*pb.GetTimelineResponse, error) {
	t, err := s.trace(ctx, r.TraceId, store.Events)
	if err != nil {
		return nil, err
	}
	events := slices.DeleteFunc(t.Events, func(e *pb.Event) bool { return r.SpanId != "" && !strings.EqualFold(e.SpanId, r.SpanId) })
	return &pb.GetTimelineResponse{Events: events, Truncated: t.Truncated}, nil
}

func (s *evidenceService) AggregateCauses(ctx context.Context, r *pb.AggregateCausesRequest) (*pb.AggregateCausesResponse, error) {
	f, err := spanFilter(r.Filter)
	if err != nil {
		return nil, err
	}
	f.EntryOnly = !r.InnerSpans && r.Filter.GetName() == ""
	if r.Filter.GetTo() == nil {
		f.To = max(f.From, time.Now().UnixNano())
	}
	if r.Filter.GetFrom() == nil {
		f.From = max(0, f.To-int64(defaultWindow))
	}
	step := max(1, f.To-f.From)
	if r.Step != nil {
		step = int64(r.Step.AsDuration())
		if step < int64(time.Second) || (f.To-f.From-1)/step >= maxSteps {
			return nil, invalidArgument("step must be a second or more, and cut the window into at most %d, which %v does not", maxSteps, r.Step.AsDuration())
		}
	}
	totals, err := s.store.Causes(ctx, f, step)
	response := &pb.AggregateCausesResponse{}
	for _, t := range totals {
		response.Totals = append(response.Totals, &pb.CauseTotal{
			Start: instant(f.From + t.Step*step), RootCause: t.RootCause, Spans: t.Spans, ImpactMs: t.ImpactMs,
		})
	}
	return response, storeError(err)
}

func (s *evidenceService) WatchVerdicts(ctx context.Context, r *pb.WatchVerdictsRequest, stream *connect.ServerStream[pb.WatchVerdictsResponse]) error {
	f, err := spanFilter(r.Filter)
	if err != nil {
		return err
	} else if s.feed == nil {
		return connect.NewError(connect.CodeFailedPrecondition, errors.New("this server only reads its store: watch the collector that writes it"))
	}
	watch, err := s.feed.Watch(f.Matches)
	if err != nil {
		return connect.NewError(connect.CodeResourceExhausted, err)
	}
	defer watch.Close()
	for err = stream.Send(&pb.WatchVerdictsResponse{}); err == nil; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-watch.Arrived():
		}
		if spans, missed := watch.Take(); len(spans) > 0 {
			err = stream.Send(&pb.WatchVerdictsResponse{Spans: spans, Missed: missed})
		}
	}
	return err
}
