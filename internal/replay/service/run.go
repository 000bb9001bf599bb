package service

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/replay/engine"
)

const (
	maxOutput   = 1 << 20
	maxRequests = 1000
	running     = "running"
)

// run is one replay. It is the io.Writer for the program's output.
type run struct {
	cancel context.CancelFunc
	done   chan struct{}

	mu     sync.Mutex
	about  *pb.Replay
	output []byte
	// grown is closed, and replaced, when there is more output.
	grown chan struct{}
}

func (r *run) Write(b []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.output = append(r.output, b[:min(len(b), maxOutput-len(r.output))]...)
	close(r.grown)
	r.grown = make(chan struct{})
	return len(b), nil
}

func (r *run) since(offset int) (output []byte, grown <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.output[offset:], r.grown
}

func (r *run) state() *pb.Replay {
	r.mu.Lock()
	defer r.mu.Unlock()
	return proto.CloneOf(r.about)
}

func valid(text string) string { return strings.ToValidUTF8(text, "?") }

func latency(d time.Duration) *durationpb.Duration {
	if d < 0 {
		return nil
	}
	return durationpb.New(d)
}

func (r *run) finish(ctx context.Context, result *engine.Result, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer close(r.done)
	a := r.about
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		a.State = "cancelled"
	case ctx.Err() != nil:
		a.State, a.Problem = "failed", "it took longer than 'timeout'"
	case err != nil:
		a.State, a.Problem = "failed", valid(err.Error())
	case result.Divergence != "":
		a.State, a.Problem = "diverged", valid(result.Divergence)
	default:
		a.State = "finished"
	}
	if result == nil {
		return
	}
	a.ExitStatusBefore, a.ExitStatusAfter = int32(result.Before.Status), int32(result.After.Status)
	for _, note := range result.Notes {
		a.Notes = append(a.Notes, valid(note))
	}
	for _, q := range result.Requests[:min(len(result.Requests), maxRequests)] {
		a.Requests = append(a.Requests, &pb.ReplayedRequest{
			Served: q.Served, Peer: valid(q.Peer), Line: q.Line, ReplyBefore: q.Before.Line, ReplyAfter: q.After.Line,
			LatencyBefore: latency(q.Before.Latency), LatencyAfter: latency(q.After.Latency),
		})
	}
}
