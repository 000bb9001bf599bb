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
	"github.com/underspan/underspan/internal/hub/control"
)

type probeService struct {
	hub       *hub.Hub
	maySwitch bool
}

func (s *probeService) ListProbes(context.Context, *pb.ListProbesRequest) (*pb.ListProbesResponse, error) {
	return &pb.ListProbesResponse{Receivers: receivers(maps.Collect(s.hub.Controllers.All()))}, nil
}

func (s *probeService) SetProbes(_ context.Context, r *pb.SetProbesRequest) (*pb.SetProbesResponse, error) {
	if !s.maySwitch {
		return nil, errNoControl()
	}
	controllers := maps.Collect(s.hub.Controllers.All())
	maps.DeleteFunc(controllers, func(id string, _ control.Controller) bool { return r.Receiver != "" && id != r.Receiver })
	if len(controllers) == 0 {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("this collector has no such ebpf receiver with probes loaded and 'control.enabled'"))
	}
	var errs []error
	for id, controller := range controllers { // go on after an error: the kill switch must reach every receiver
		if err := controller.Set(strings.ToLower(r.Group), control.Setting(strings.ToLower(r.Setting))); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", id, err))
		}
	}
	if errs != nil {
		return nil, connect.NewError(connect.CodeFailedPrecondition, errors.Join(errs...))
	}
	return &pb.SetProbesResponse{Receivers: receivers(controllers)}, nil
}

func receivers(controllers map[string]control.Controller) (list []*pb.Receiver) {
	for _, id := range slices.Sorted(maps.Keys(controllers)) {
		status := controllers[id].Status()
		r := &pb.Receiver{Id: id, Budget: status.Budget, Cost: status.Cost, Stopped: status.Stopped, Shed: status.Shed}
		for _, g := range status.Groups {
			r.Groups = append(r.Groups, &pb.ProbeGroup{Name: g.Name, Setting: string(g.Setting), Attached: g.Attached, Cost: g.Cost, Why: g.Why})
		}
		list = append(list, r)
	}
	return list
}
