package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/kernel/liveprobe"
)

const maxProbePoints = 10000

type liveService struct {
	hub      *hub.Hub
	mayProbe bool
}

func (s *liveService) guard() error {
	if s.mayProbe {
		return nil
	}
	return errNoControl()
}

// onFirstAllowed calls do with each receiver's manager, or only the named receiver's, until one
// does not forbid the call.
func (s *liveService) onFirstAllowed(receiver string, do func(id string, r *liveprobe.Manager) error) error {
	if err := s.guard(); err != nil {
		return err
	}
	managers := maps.Collect(s.hub.LiveProbes.All())
	refused := connect.NewError(connect.CodeNotFound, errors.New("this collector has no such ebpf receiver with probes loaded and 'control.enabled'"))
	for _, id := range slices.Sorted(maps.Keys(managers)) {
		if receiver != "" && receiver != id {
			continue
		}
		switch err := do(id, managers[id]); {
		case err == nil:
			return nil
		case errors.Is(err, liveprobe.ErrForbidden):
			refused = connect.NewError(connect.CodePermissionDenied, err)
		case errors.Is(err, liveprobe.ErrFull):
			return connect.NewError(connect.CodeResourceExhausted, err)
		default:
			return connect.NewError(connect.CodeFailedPrecondition, err)
		}
	}
	return refused
}

func (s *liveService) StartLiveProbe(_ context.Context, r *pb.StartLiveProbeRequest) (*pb.StartLiveProbeResponse, error) {
	request := liveprobe.Request{
		Probe: r.Probe, Until: r.Until, Duration: r.Duration.AsDuration(), Budget: r.Budget, Arguments: r.Args, Redact: r.Redact, SpansAbove: r.SpansAbove.AsDuration(),
	}
	if err := s.guard(); err != nil {
		return nil, err
	} else if err := request.Validate(""); err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	response := &pb.StartLiveProbeResponse{}
	return response, s.onFirstAllowed(r.Receiver, func(id string, manager *liveprobe.Manager) error {
		entry, err := manager.Start(int(r.Pid), request)
		if err == nil {
			response.Probe = s.describe(id, entry)
		}
		return err
	})
}

func (s *liveService) StopLiveProbe(_ context.Context, r *pb.StopLiveProbeRequest) (*pb.StopLiveProbeResponse, error) {
	if err := s.guard(); err != nil {
		return nil, err
	}
	for receiver, manager := range s.hub.LiveProbes.All() {
		for _, entry := range manager.Entries() {
			if entry.ID == r.Id {
				entry.Stop("it was stopped through the API")
				return &pb.StopLiveProbeResponse{Probe: s.describe(receiver, entry)}, nil
			}
		}
	}
	return nil, noLiveProbe(r.Id)
}

func noLiveProbe(id string) error {
	return connect.NewError(connect.CodeNotFound, fmt.Errorf("there is no live probe %q", id))
}

func (s *liveService) ListLiveProbes(_ context.Context, r *pb.ListLiveProbesRequest) (*pb.ListLiveProbesResponse, error) {
	managers, response := maps.Collect(s.hub.LiveProbes.All()), &pb.ListLiveProbesResponse{}
	for _, receiver := range slices.Sorted(maps.Keys(managers)) {
		for _, entry := range managers[receiver].Entries() {
			if r.Id == "" || r.Id == entry.ID {
				response.Probes = append(response.Probes, s.describe(receiver, entry))
			}
		}
	}
	if r.Id != "" && response.Probes == nil {
		return nil, noLiveProbe(r.Id)
	}
	return response, nil
}

func (s *liveService) ListProbePoints(_ context.Context, r *pb.ListProbePointsRequest) (*pb.ListProbePointsResponse, error) {
	response := &pb.ListProbePointsResponse{}
	return response, s.onFirstAllowed(r.Receiver, func(_ string, manager *liveprobe.Manager) error {
		specs, err := manager.List(int(r.Pid), r.Pattern)
		if len(specs) == 0 {
			return err
		} else if err != nil {
			response.Unread = validText(err.Error())
		}
		response.Total = uint32(len(specs))
		for _, spec := range specs[:min(len(specs), maxProbePoints)] {
			response.Specs = append(response.Specs, validText(spec))
		}
		return nil
	})
}

// validText replaces invalid UTF-8, which a path or a symbol may contain and protobuf refuses.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (s *liveService) describe(receiver string, entry liveprobe.Entry) *pb.LiveProbe {
	r := entry.Result()
	p := &pb.LiveProbe{
		Id: entry.ID, Receiver: receiver, Pid: uint32(r.PID), Probe: r.Probe, Attached: validText(r.Attached), Measures: string(r.Measures),
		Count: r.Count, P50Ns: r.P50, P90Ns: r.P90, P99Ns: r.P99, P999Ns: r.P999, P9999Ns: r.P9999, MaxNs: r.Max, SumNs: r.Sum,
		Unmatched: r.Unmatched, Unfinished: r.Unfinished, Lost: r.Lost, Hits: r.Hits, ElapsedNs: uint64(r.Elapsed), Cost: r.Cost,
		Ended: string(r.Ended), Why: r.Why, Notes: r.Notes,
	}
	for _, b := range r.Buckets {
		p.Buckets = append(p.Buckets, &pb.LatencyBucket{FromNs: b.From, ToNs: b.To, Count: b.Count})
	}
	if s.mayProbe {
		for _, call := range r.Slowest {
			p.Slowest = append(p.Slowest, &pb.SlowCall{DurationNs: call.Duration, Args: call.Arguments})
		}
	}
	return p
}
