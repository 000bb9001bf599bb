package api

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

type recordingService struct{ Sources }

func (s *recordingService) ListRecordings(ctx context.Context, r *pb.ListRecordingsRequest) (*pb.ListRecordingsResponse, error) {
	if s.Store == nil {
		return nil, errNoStore()
	}
	var trace string
	if r.TraceId != "" {
		id, err := rows.ParseTraceID(r.TraceId)
		if err != nil {
			return nil, invalidArgument("trace_id: %w", err)
		}
		trace = id.String()
	}
	list, err := store.RecordingsOf(ctx, s.Store, trace)
	return &pb.ListRecordingsResponse{Recordings: list}, storeError(err)
}

func (s *recordingService) SaveRecordings(_ context.Context, r *pb.SaveRecordingsRequest) (*pb.SaveRecordingsResponse, error) {
	if !s.MaySwitch {
		return nil, errNoControl()
	}
	response := &pb.SaveRecordingsResponse{}
	for id, controller := range s.Hub.Controllers.All() {
		saved, failed := controller.Save(r.Pid)
		response.Recordings = append(response.Recordings, saved...)
		if failed != nil {
			response.Failures = append(response.Failures, strings.ToValidUTF8(fmt.Sprintf("%s: %v", id, failed), "?"))
		}
	}
	if len(response.Recordings) == 0 {
		return nil, connect.NewError(connect.CodeFailedPrecondition, errors.New(strings.Join(append([]string{"nothing was saved"}, response.Failures...), "; ")))
	}
	return response, nil
}
