// Package api serves the services of api/underspan/v1, as gRPC, gRPC-Web and Connect.
//
// Loopback alone is no protection: other local users can reach it, and so can any web page in a
// browser on the host. So without an authenticator, [Admission] asks the kernel which user owns the
// client's socket, and the handlers in guards.go refuse other origins and DNS rebinding.
package api

import (
	"net/http"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"

	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/storage/feed"
	"github.com/underspan/underspan/internal/storage/store"
)

// maxRequestBytes is far above what any filter needs.
const maxRequestBytes = 64 << 10

// Sources are what the services answer from.
type Sources struct {
	// Store is nil in a collector without a store. Feed is nil then too, and also if this process
	// does not write to the store.
	Store store.Store
	Feed  *feed.Feed
	// Hub has the collector's receivers and counts, and MaySwitch allows changing the receivers.
	Hub       *hub.Hub
	MaySwitch bool
	// Replays is nil without the replay extension.
	Replays underspanv1connect.ReplayServiceHandler
	// TraceLinks has the URL patterns of other tools, by name.
	TraceLinks map[string]string
}

// Replayer is the replay extension.
type Replayer interface {
	Replays() underspanv1connect.ReplayServiceHandler
}

// Handler serves every service, and reflection.
func Handler(sources Sources) http.Handler {
	mux, limit := http.NewServeMux(), connect.WithReadMaxBytes(maxRequestBytes)
	timeout := connect.WithInterceptors(connect.UnaryInterceptorFunc(withTimeout))
	options := []connect.HandlerOption{limit, timeout}
	if sources.Store == nil {
		options = append(options, connect.WithRequestGate(noStore))
	}
	mux.Handle(underspanv1connect.NewEvidenceServiceHandler(&evidenceService{sources.Store, sources.Feed}, options...))
	mux.Handle(underspanv1connect.NewProbeServiceHandler(&probeService{sources.Hub, sources.MaySwitch}, limit))
	mux.Handle(underspanv1connect.NewLiveProbeServiceHandler(&liveService{sources.Hub, sources.MaySwitch}, limit))
	mux.Handle(underspanv1connect.NewRecordingServiceHandler(&recordingService{sources}, limit, timeout))
	mux.Handle(underspanv1connect.NewDashboardServiceHandler(&dashboardService{sources}, limit, timeout))
	names := []string{
		underspanv1connect.DashboardServiceName,
		underspanv1connect.EvidenceServiceName, underspanv1connect.ProbeServiceName, underspanv1connect.LiveProbeServiceName, underspanv1connect.RecordingServiceName,
	}
	if sources.Replays != nil {
		mux.Handle(underspanv1connect.NewReplayServiceHandler(sources.Replays, limit, timeout))
		names = append(names, underspanv1connect.ReplayServiceName)
	}
	reflector := grpcreflect.NewStaticReflector(names...)
	mux.Handle(grpcreflect.NewHandlerV1(reflector, limit))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, limit))
	return onlyFromOwnOrigin(mux)
}
