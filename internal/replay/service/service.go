// Package service runs replays for the API's clients.
package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/replay/engine"
	"github.com/underspan/underspan/internal/replay/fault"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

const (
	// maxKept is how many replays are remembered.
	maxKept = 64
	// maxRecordingBytes bounds a recording before compression, as the sandbox holds it in memory.
	maxRecordingBytes = 512 << 20
)

// Service implements the API's ReplayService.
type Service struct {
	Programs   map[string]Program
	MaxRunning int
	Timeout    time.Duration

	mu    sync.Mutex
	runs  []*run      // the latest first
	store store.Store // nil unless it is open
}

// Open lets replays start.
func (s *Service) Open(from store.Store) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store = from
}

func refuse(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

func (s *Service) names() []string { return slices.Sorted(maps.Keys(s.Programs)) }

// ListReplays implements the API.
func (s *Service) ListReplays(context.Context, *pb.ListReplaysRequest) (*pb.ListReplaysResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	response := &pb.ListReplaysResponse{Programs: s.names()}
	for _, r := range s.runs {
		about := r.state()
		about.Requests, response.Replays = nil, append(response.Replays, about)
	}
	return response, nil
}

func planOf(request *pb.StartReplayRequest, program Program) (plan engine.Plan, err error) {
	if plan.Command = program.Command; len(request.Faults) > 0 {
		if plan.Faults, err = fault.ReadScenario(strings.NewReader(strings.Join(request.Faults, "\n"))); err != nil {
			return plan, fmt.Errorf("faults: %w", err)
		}
	}
	for _, given := range request.TraceIds {
		id, err := rows.ParseTraceID(given)
		if err != nil {
			return plan, fmt.Errorf("trace_ids: %w", err)
		}
		plan.Requests.TraceIDs = append(plan.Requests.TraceIDs, id.String())
	}
	return plan, nil
}

// StartReplay implements the API.
func (s *Service) StartReplay(ctx context.Context, request *pb.StartReplayRequest) (*pb.StartReplayResponse, error) {
	program, allowed := s.Programs[request.Program]
	if !allowed {
		return nil, refuse(connect.CodePermissionDenied, "program %.80q is not one of the replay extension's: %s", request.Program, strings.Join(s.names(), ", "))
	}
	plan, err := planOf(request, program)
	if err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	life, cancel := context.WithTimeout(context.Background(), s.Timeout)
	r := &run{cancel: cancel, done: make(chan struct{}), grown: make(chan struct{}), about: &pb.Replay{Id: strings.ToLower(rand.Text()[:12]), Request: request, State: running}}
	from, err := s.admit(r)
	if err != nil {
		cancel()
		return nil, err
	}
	// It has its place first, so that 'max_running' bounds the recordings in memory too.
	file, err := store.Recording(ctx, from, request.RecordingId)
	if err != nil {
		r.finish(life, nil, err)
		if cancel(); errors.Is(err, store.ErrNoRecording) {
			return nil, connect.NewError(connect.CodeNotFound, err)
		}
		return nil, connect.NewError(connect.CodeUnavailable, err)
	}
	response := &pb.StartReplayResponse{Replay: r.state()}
	go func() {
		defer cancel()
		var result *engine.Result
		restricted, err := program.restrict(file)
		if err == nil {
			result, err = engine.Run(life, restricted, plan, r, r)
		}
		r.finish(life, result, err)
	}()
	return response, nil
}

func (s *Service) admit(r *run) (store.Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	busy := slices.DeleteFunc(slices.Clone(s.runs), func(other *run) bool { return other.state().State != running })
	if s.store == nil {
		return nil, refuse(connect.CodeUnavailable, "the collector is starting or stopping")
	} else if len(busy) >= s.MaxRunning {
		return nil, refuse(connect.CodeResourceExhausted, "'max_running' allows %d replays at once", s.MaxRunning)
	}
	if s.runs = slices.Insert(s.runs, 0, r); len(s.runs) > maxKept {
		s.runs = append(s.runs[:maxKept], slices.DeleteFunc(s.runs[maxKept:], func(old *run) bool { return !slices.Contains(busy, old) })...)
	}
	return s.store, nil
}

func (s *Service) find(id string) (*run, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		if r.about.Id == id {
			return r, nil
		}
	}
	return nil, refuse(connect.CodeNotFound, "there is no replay %.80q among the latest %d", id, maxKept)
}

// FollowReplay implements the API.
func (s *Service) FollowReplay(ctx context.Context, request *pb.FollowReplayRequest, stream *connect.ServerStream[pb.FollowReplayResponse]) error {
	r, err := s.find(request.Id)
	for sent := 0; err == nil; {
		output, grown := r.since(sent)
		if sent += len(output); len(output) > 0 {
			err = stream.Send(&pb.FollowReplayResponse{Output: output})
			continue
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		case <-r.done:
			output, _ = r.since(sent)
			return stream.Send(&pb.FollowReplayResponse{Output: output, Replay: r.state()})
		}
	}
	return err
}

// CancelReplay implements the API.
func (s *Service) CancelReplay(_ context.Context, request *pb.CancelReplayRequest) (*pb.CancelReplayResponse, error) {
	r, err := s.find(request.Id)
	if err != nil {
		return nil, err
	}
	r.cancel()
	<-r.done
	return &pb.CancelReplayResponse{Replay: r.state()}, nil
}

// Close cancels every replay, and waits for them.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store = nil
	for _, r := range s.runs {
		r.cancel()
		<-r.done
	}
}
