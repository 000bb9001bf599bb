// Command paced makes spans and context switches at set rates, until it is ended.
// In each span, one of its threads sends a byte over one of its connections.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"runtime"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/underspan/underspan/testbed/internal/tracing"
	"github.com/underspan/underspan/testbed/internal/work"
)

var (
	threads     = flag.Int("threads", 4, "threads that make spans")
	connections = flag.Int("connections", 8, "loopback connections")
	spans       = flag.Int("spans", 250, "spans a second")
	switches    = flag.Int("switches", 0, "further context switches a second")
	flatOut     = flag.Bool("flat-out", false, "switch as often as every CPU can")
	bursts      = flag.Int("bursts", 0, "pairs of threads that switch in bursts, with a long wait after each")
)

func main() {
	flag.Parse()
	tracing.Main(run)
}

func run(ctx context.Context) error {
	pairs, err := work.Pairs(*connections)
	if err != nil {
		return err
	}
	workers := make([]chan [2]net.Conn, *threads)
	for i := range workers {
		workers[i] = make(chan [2]net.Conn, 64)
		go exchange(workers[i])
	}
	if err := startSwitching(ctx); err != nil {
		return err
	}
	if *spans == 0 {
		<-ctx.Done()
		return nil
	}
	pace(ctx, *spans, func(n int) { workers[n%len(workers)] <- pairs[n%len(pairs)] })
	return nil
}

// pace wakes once for each call, or at high rates, every 2 ms.
func pace(ctx context.Context, perSecond int, do func(n int)) {
	for start, n := time.Now(), 0; ctx.Err() == nil; time.Sleep(max(2*time.Millisecond, time.Second/time.Duration(perSecond))) {
		for due := int(time.Since(start).Seconds() * float64(perSecond)); n < due; n++ {
			do(n)
		}
	}
}

func exchange(pairs <-chan [2]net.Conn) {
	runtime.LockOSThread()
	one := []byte{0}
	for pair := range pairs {
		_, span := otel.Tracer("paced").Start(context.Background(), "exchange")
		_, sendErr := pair[0].Write(one)
		_, receiveErr := io.ReadFull(pair[1], one)
		span.End()
		if sendErr != nil || receiveErr != nil {
			log.Fatal(errors.Join(sendErr, receiveErr))
		}
	}
}
