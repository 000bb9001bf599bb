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
	"github.com/underspan/underspan/internal/app/control"
)

type probeService struct {
	boards    func() map[string]control.Board
	maySwitch bool
}

func (s *probeService) ListProbes(context.Context, *pb.ListProbesRequest) (*pb.ListProbesResponse, error) {
	return &pb.ListProbesResponse{Receivers: receivers(s.boards())}, nil
}

func (s *probeService) SetProbes(_ context.Context, r *pb.SetProbesRequest) (*pb.SetProbesResponse, error) {
	if !s.maySwitch {
		return nil, errNoControl()
	}
	boards := s.boards()
	maps.DeleteFunc(boards, func(id string, _ control.Board) bool { return r.Receiver != "" && id != r.Receiver })
	if len(boards) == 0 {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("this collector has no such ebpf receiver with probes loaded and 'control.enabled'"))
	}
	var errs []error
	for id, board := range boards { // go on after an error: the kill switch must reach every receiver
		if err := board.Set(strings.ToLower(r.Group), control.Setting(strings.ToLower(r.Setting))); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", id, err))
		}
	}
	if errs != nil {
		return nil, connect.NewError(connect.CodeFailedPrecondition, errors.Join(errs...))
	}
	return &pb.SetProbesResponse{Receivers: receivers(boards)}, nil
}

func receivers(boards map[string]control.Board) (list []*pb.Receiver) {
	for _, id := range slices.Sorted(maps.Keys(boards)) {
		status := boards[id].Status()
		r := &pb.Receiver{Id: id, Budget: status.Budget, Cost: status.Cost, Stopped: status.Stopped, Shed: status.Shed}
		for _, g := range status.Groups {
			r.Groups = append(r.Groups, &pb.ProbeGroup{Name: g.Name, Setting: string(g.Setting), Attached: g.Attached, Cost: g.Cost, Why: g.Why})
		}
		list = append(list, r)
	}
	return list
}
