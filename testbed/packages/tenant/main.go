// Command tenant is one of two programs that want the same file lock. It is static, so that it runs
// in an empty container, and its SDK sends no pid, so that only its connection tells who it is.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/underspan/underspan/testbed/internal/tracing"
)

func main() {
	if len(os.Args) != 3 || os.Args[1] != "hold" && os.Args[1] != "wait" {
		log.Fatal("usage: tenant hold|wait FILE; it runs until it is told to stop")
	}
	file, err := os.Open(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	turn := hold
	if os.Args[1] == "wait" {
		_, err = tracing.Start(ctx)
		turn = wait
	}
	for err == nil && ctx.Err() == nil {
		err = turn(ctx, file)
	}
	if err != nil {
		log.Print(err)
	}
}

func locked(file *os.File, during time.Duration) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	time.Sleep(during)
	return errors.Join(err, syscall.Flock(int(file.Fd()), syscall.LOCK_UN))
}

// hold is not traced.
func hold(_ context.Context, file *os.File) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	time.Sleep(5 * time.Millisecond)
	return locked(file, 150*time.Millisecond)
}

// wait sends the spans "nap", which only its goroutine can explain, and "lock".
func wait(ctx context.Context, file *os.File) error {
	_, span := otel.Tracer("tenant").Start(ctx, "nap")
	time.Sleep(50 * time.Millisecond)
	span.End()
	_, span = otel.Tracer("tenant").Start(ctx, "lock")
	err := locked(file, 0)
	span.End()
	// The tests are about packaging and privileges, and each awaits a span from a collector that has just started.
	// The collector may be down. The exporter would wait for seconds before it tried again.
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = otel.GetTracerProvider().(*sdktrace.TracerProvider).ForceFlush(brief)
	return err
}
