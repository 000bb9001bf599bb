// Command traced serves eight requests at once, again and again, until a file appears. In
// its inner span each calls descend, which nests as deep as the span's name says.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/underspan/underspan/testbed/internal/tracing"
)

//go:noinline
func descend(depth int) {
	time.Sleep(7 * time.Millisecond)
	if depth > 1 {
		descend(depth - 1)
	}
}

func request(tracer trace.Tracer, depth int) {
	ctx, outer := tracer.Start(context.Background(), "request")
	defer outer.End()
	_, inner := tracer.Start(ctx, fmt.Sprint(depth))
	defer inner.End()
	descend(depth)
}

func main() {
	stop, err := tracing.Start(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	var clients sync.WaitGroup
	for n := range 8 {
		clients.Go(func() {
			for _, err := os.Stat(os.Args[1]); err != nil; _, err = os.Stat(os.Args[1]) {
				time.Sleep(time.Duration(3+n) * 1100 * time.Microsecond)
				request(otel.Tracer("traced"), 1+n%4)
			}
		})
	}
	clients.Wait()
	if err := stop(context.Background()); err != nil {
		log.Fatal(err)
	}
}
