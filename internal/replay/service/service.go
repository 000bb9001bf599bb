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

// Handler implements the API's ReplayService.
type Handler struct {
	Programs   map[string]Program
	MaxRunning int
	Timeout    time.Duration

	mu    sync.Mutex
	runs  []*run      // the latest first
	store store.Store // nil before Open and after Close
}

// Open lets replays start.
func (h *Handler) Open(from store.Store) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.store = from
}

func refuse(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

func (h *Handler) names() []string { return slices.Sorted(maps.Keys(h.Programs)) }

// ListReplays implements the API.
func (h *Handler) ListReplays(context.Context, *pb.ListReplaysRequest) (*pb.ListReplaysResponse, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	response := &pb.ListReplaysResponse{Programs: h.names()}
	for _, r := range h.runs {
		about := r.state()
		about.Requests, response.Replays = nil, append(response.Replays, about)
	}
	return response, nil
}

func planOf(request *pb.StartReplayRequest, program Program) (plan engine.Plan, err error) {
	plan.Command = program.Command
	if len(request.Faults) > 0 {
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
func (h *Handler) StartReplay(ctx context.Context, request *pb.StartReplayRequest) (*pb.StartReplayResponse, error) {
	program, allowed := h.Programs[request.Program]
	if !allowed {
		return nil, refuse(connect.CodePermissionDenied, "program %.80q is not one of the replay extension's: %s", request.Program, strings.Join(h.names(), ", "))
	}
	plan, err := planOf(request, program)
	if err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	life, cancel := context.WithTimeout(context.Background(), h.Timeout)
	r := &run{cancel: cancel, done: make(chan struct{}), grown: make(chan struct{}), about: &pb.Replay{Id: strings.ToLower(rand.Text()[:12]), Request: request, State: running}}
	from, err := h.admit(r)
	if err != nil {
		cancel()
		return nil, err
	}
	// The replay is admitted before its recording is read, so that 'max_running' bounds the
	// recordings in memory too.
	file, err := store.Recording(ctx, from, request.RecordingId)
	if err != nil {
		r.finish(life, nil, err)
		cancel()
		if errors.Is(err, store.ErrNoRecording) {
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

func (h *Handler) admit(r *run) (store.Store, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	busy := slices.DeleteFunc(slices.Clone(h.runs), func(other *run) bool { return other.state().State != running })
	if h.store == nil {
		return nil, refuse(connect.CodeUnavailable, "the collector is starting or stopping")
	} else if len(busy) >= h.MaxRunning {
		return nil, refuse(connect.CodeResourceExhausted, "'max_running' allows %d replays at once", h.MaxRunning)
	}
	h.runs = slices.Insert(h.runs, 0, r)
	if len(h.runs) > maxKept {
		h.runs = append(h.runs[:maxKept], slices.DeleteFunc(h.runs[maxKept:], func(old *run) bool { return !slices.Contains(busy, old) })...)
	}
	return h.store, nil
}

func (h *Handler) find(id string) (*run, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.runs {
		if r.about.Id == id {
			return r, nil
		}
	}
	return nil, refuse(connect.CodeNotFound, "there is no replay %.80q among the latest %d", id, maxKept)
}

// FollowReplay implements the API.
func (h *Handler) FollowReplay(ctx context.Context, request *pb.FollowReplayRequest, stream *connect.ServerStream[pb.FollowReplayResponse]) error {
	r, err := h.find(request.Id)
	for sent := 0; err == nil; {
		output, grown := r.since(sent)
		sent += len(output)
		if len(output) > 0 {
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
func (h *Handler) CancelReplay(_ context.Context, request *pb.CancelReplayRequest) (*pb.CancelReplayResponse, error) {
	r, err := h.find(request.Id)
	if err != nil {
		return nil, err
	}
	r.cancel()
	<-r.done
	return &pb.CancelReplayResponse{Replay: r.state()}, nil
}

// Close cancels every replay, and waits for them.
func (h *Handler) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.store = nil
	for _, r := range h.runs {
		r.cancel()
		<-r.done
	}
}
