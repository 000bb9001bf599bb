package api

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/present/perfetto"
	"github.com/underspan/underspan/internal/present/runbook"
	"github.com/underspan/underspan/internal/storage/store"
)

type dashboardService struct{ Sources }

func (s *dashboardService) GetSettings(context.Context, *pb.GetSettingsRequest) (*pb.GetSettingsResponse, error) {
	response := &pb.GetSettingsResponse{Live: s.Feed != nil, Replays: s.Replays != nil, MayControl: s.MaySwitch}
	for name, url := range s.TraceLinks {
		response.TraceLinks = append(response.TraceLinks, &pb.TraceLink{Name: name, Url: url})
	}
	slices.SortFunc(response.TraceLinks, func(a, b *pb.TraceLink) int { return cmp.Compare(a.Name, b.Name) })
	for _, e := range runbook.All() {
		response.Runbook = append(response.Runbook, &pb.RunbookEntry{Cause: e.Cause, Meaning: e.Meaning, Confirm: e.Confirm, Fix: e.Fix})
	}
	return response, nil
}

func (s *dashboardService) ExportTrace(ctx context.Context, r *pb.ExportTraceRequest) (*pb.ExportTraceResponse, error) {
	if s.Store == nil {
		return nil, errNoStore()
	}
	t, err := (&evidenceService{store: s.Store}).trace(ctx, r.TraceId, store.Spans|store.Edges|store.Events)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err = perfetto.Write(&file, &t.Batch)
	return &pb.ExportTraceResponse{Json: file.Bytes(), Truncated: t.Truncated}, err
}

func (s *dashboardService) GetHealth(context.Context, *pb.GetHealthRequest) (*pb.GetHealthResponse, error) {
	c := s.Hub.Counters.Read()
	response := &pb.GetHealthResponse{Since: timestamppb.New(c.Since), Records: c.Records, LostRecords: c.Lost, UnwatchedThreads: c.Unwatched}
	for outcome, n := range c.Joins {
		response.Joins = append(response.Joins, &pb.JoinCount{Join: outcome.Method, Unexplained: string(outcome.Reason), Spans: uint64(n)})
	}
	slices.SortFunc(response.Joins, func(a, b *pb.JoinCount) int {
		return cmp.Or(cmp.Compare(b.Spans, a.Spans), cmp.Compare(a.Join, b.Join), cmp.Compare(a.Unexplained, b.Unexplained))
	})
	for _, advice := range c.Joins.Advice() {
		response.Advice = append(response.Advice, advice.Text)
	}
	if h, ok := s.Hub.History(); ok {
		response.History = &pb.History{
			Held: durationpb.New(h.All), Detailed: durationpb.New(h.Detailed),
			State: string(h.State()), Meaning: h.Meaning(), MemoryLimitBytes: uint64(s.Hub.MemoryLimit()),
		}
	}
	return response, nil
}
