// Command gogrpc is the zoo's gRPC service. It listens on ADDR and has one
// method, zoo.Zoo/Work, whose argument is the query string of a fault.
package main

import (
	"context"
	"log"
	"net"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/underspan/underspan/testbed/internal/tracing"
	"github.com/underspan/underspan/testbed/internal/work"
)

// zooService is written out, and uses a well-known message type, so that the
// build needs no protoc.
var zooService = grpc.ServiceDesc{
	ServiceName: "zoo.Zoo",
	HandlerType: (*any)(nil),
	Methods:     []grpc.MethodDesc{{MethodName: "Work", Handler: handleWork}},
}

//nolint:revive // gRPC fixes the order of the parameters.
func handleWork(worker any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var query wrapperspb.StringValue
	if err := decode(&query); err != nil {
		return nil, err
	}
	if err := worker.(*work.Worker).Do(ctx, query.GetValue()); err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	return wrapperspb.String("ok"), nil
}

func main() {
	tracing.Serve(run)
}

func run(ctx context.Context, addr string) error {
	server := grpc.NewServer(grpc.StatsHandler(otelgrpc.NewServerHandler()))
	server.RegisterService(&zooService, work.New())
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// A call that is stuck in a fault must not keep the other spans from being flushed.
	drained := make(chan struct{})
	go func() {
		server.GracefulStop()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(5 * time.Second):
		log.Print("abandoning open calls")
	}
	return nil
}
