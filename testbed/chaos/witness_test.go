package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/underspan/underspan/testbed/internal/tracing"
	"github.com/underspan/underspan/testbed/internal/work"
)

// This binary is the test, the traced program, and each kind of churn.
const role = "UNDERSPAN_ROLE"

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(role) {
	case "witness":
		err = witness(os.Args[1:])
	case "churn":
		err = churn(os.Args[1])
	default:
		m.Run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// witness makes spans with the stock SDK until it is ended, and fails if one of its own
// calls does. At each SIGUSR1 it starts some churn in child processes.
func witness(churns []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	flush, err := tracing.Start(ctx)
	if err != nil {
		return err
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			for _, what := range churns {
				if err := startChurn(what); err != nil {
					log.Fatal(what, ": ", err)
				}
			}
			fmt.Println("churned")
		}
	}()
	pairs, err := work.Pairs(4)
	if err != nil {
		return err
	}
	fmt.Println("ready")
	var sent atomic.Int64
	var clients sync.WaitGroup
	errs := make([]error, len(pairs))
	for i, pair := range pairs {
		clients.Go(func() {
			for ctx.Err() == nil && errs[i] == nil {
				_, span := otel.Tracer("witness").Start(context.Background(), "nap")
				errs[i] = nap(pair, time.Duration(100+7*i)*time.Millisecond)
				span.End()
				sent.Add(1)
				time.Sleep(3 * time.Millisecond)
			}
		})
	}
	clients.Wait()
	fmt.Println("sent", sent.Load())
	return errors.Join(append(errs, flush(context.Background()))...)
}

//go:noinline
func nap(pair [2]net.Conn, d time.Duration) error {
	said := time.Now().AppendFormat(nil, time.RFC3339Nano)
	heard := make([]byte, len(said))
	_, sendErr := pair[0].Write(said)
	time.Sleep(d)
	if _, err := io.ReadFull(pair[1], heard); err != nil || sendErr != nil || string(heard) != string(said) {
		return errors.Join(fmt.Errorf("sent %q, and received %q", said, heard), sendErr, err)
	}
	return nil
}
