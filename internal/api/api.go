// Package api serves the services of api/underspan/v1, as gRPC, gRPC-Web and Connect.
package api

import (
	"net/http"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"

	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/internal/control"
	"github.com/underspan/underspan/internal/feed"
	"github.com/underspan/underspan/internal/store"
)

// maxRequestBytes is far above what any filter needs.
const maxRequestBytes = 64 << 10

// Sources are what the services answer from.
type Sources struct {
	// Store and Feed are nil in a collector that has no store.
	Store store.Store
	Feed  *feed.Feed
	// Boards lists the receivers, and MaySwitch allows changing them.
	Boards    func() map[string]control.Board
	MaySwitch bool
}

// Handler serves every service, and reflection.
func Handler(sources Sources) http.Handler {
	mux, limit := http.NewServeMux(), connect.WithReadMaxBytes(maxRequestBytes)
	options := []connect.HandlerOption{limit, connect.WithInterceptors(connect.UnaryInterceptorFunc(withPatience))}
	if sources.Store == nil {
		options = append(options, connect.WithRequestGate(noStore))
	}
	mux.Handle(underspanv1connect.NewEvidenceServiceHandler(&evidenceService{sources.Store, sources.Feed}, options...))
	mux.Handle(underspanv1connect.NewProbeServiceHandler(&probeService{sources.Boards, sources.MaySwitch}, limit))
	mux.Handle(underspanv1connect.NewLiveProbeServiceHandler(&liveService{sources.MaySwitch}, limit))
	reflector := grpcreflect.NewStaticReflector(underspanv1connect.EvidenceServiceName, underspanv1connect.ProbeServiceName, underspanv1connect.LiveProbeServiceName)
	mux.Handle(grpcreflect.NewHandlerV1(reflector, limit))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, limit))
	return mux
}
