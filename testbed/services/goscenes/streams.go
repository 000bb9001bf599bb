package main

import (
	"context"
	"errors"
	"net"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"
)

// queueForStream makes a quick gRPC call on a connection that allows one stream. With the fault, a slow call has that.
func queueForStream(argument string, traced request) {
	server := grpc.NewServer(grpc.MaxConcurrentStreams(1), grpc.UnknownServiceHandler(sleepAsAsked))
	defer server.Stop()
	conn, err := serve(server)
	if err != nil {
		traced(func(context.Context) error { return err })
		return
	}
	defer conn.Close()
	held, before := make(chan error, 1), time.Duration(0)
	if argument == "1" {
		before = holdUp
	}
	go func() {
		held <- errors.Join(ask(context.Background(), conn, 0), ask(context.Background(), conn, before))
	}()
	time.Sleep(holdUp / 10)
	traced(func(ctx context.Context) error { return errors.Join(ask(ctx, conn, 0), <-held) })
}

func serve(server *grpc.Server) (*grpc.ClientConn, error) {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		return nil, err
	}
	go server.Serve(listener) //nolint:errcheck // The calls fail if it does.
	return grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStatsHandler(otelgrpc.NewClientHandler()))
}

func ask(ctx context.Context, conn *grpc.ClientConn, sleep time.Duration) error {
	return conn.Invoke(ctx, "/zoo.Zoo/Sleep", durationpb.New(sleep), new(durationpb.Duration))
}

func sleepAsAsked(_ any, stream grpc.ServerStream) error {
	var asked durationpb.Duration
	err := stream.RecvMsg(&asked)
	time.Sleep(asked.AsDuration())
	return errors.Join(err, stream.SendMsg(&asked))
}
