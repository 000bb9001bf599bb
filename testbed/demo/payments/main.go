// Command payments is the demo's service. It is traced with the stock Go SDK, and
// knows nothing of Underspan.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/underspan/underspan/testbed/internal/tracing"
)

type service struct {
	rates  string // a directory of exchange rates
	ledger *os.File
	// rounds is how much hashing a risk score takes.
	rounds int
	// database takes the instant payments, which are settled one by one.
	database              *database
	payments, settlements atomic.Int64
}

const firstPayment, firstSettlement = 98_698, 4_818

func main() {
	flag.Parse()
	tracing.Main(run)
}

func run(ctx context.Context) error {
	s := &service{rates: os.Getenv("RATES")}
	var err error
	s.ledger, err = os.OpenFile(os.Getenv("LEDGER"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if *riskService == "" {
		s.rounds = roundsIn(30 * time.Millisecond)
		s.database, err = startDatabase(os.Getenv("SETTLEMENTS"), os.Getenv("LEDGER"))
		if err != nil {
			return err
		}
		defer s.database.close()
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /payments", s.pay)
	server := &http.Server{Addr: os.Getenv("ADDR"), Handler: otelhttp.NewHandler(mux, "payments"), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Println("payments is process", os.Getpid())
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *service) pay(w http.ResponseWriter, r *http.Request) {
	ctx, payment := r.Context(), attribute.Int64("payment.id", firstPayment+s.payments.Add(1)-1)
	trace.SpanFromContext(ctx).SetAttributes(payment)
	err := errors.Join(
		step(ctx, "convert currency", func(context.Context) error { return s.convert() }),
		step(ctx, "score risk", s.score))
	if err == nil && r.URL.Query().Has("instant") {
		err = s.settle(ctx, payment)
	} else if err == nil {
		err = step(ctx, "write ledger", func(context.Context) error { return s.record() }, payment)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// settle puts the ids on both spans, since the SDK may send a child before its parent.
func (s *service) settle(ctx context.Context, payment attribute.KeyValue) error {
	settlement := attribute.Int64("settlement.id", firstSettlement+s.settlements.Add(1)-1)
	return step(ctx, "settle", func(ctx context.Context) error {
		return step(ctx, "write ledger", func(context.Context) error {
			return s.database.insert(fmt.Sprint(settlement.Value.AsInt64(), payment.Value.AsInt64()))
		}, settlement, payment)
	}, settlement, payment)
}

func step(ctx context.Context, name string, do func(context.Context) error, ids ...attribute.KeyValue) error {
	ctx, span := otel.Tracer("payments").Start(ctx, name, trace.WithAttributes(ids...))
	defer span.End()
	return do(ctx)
}

// convert has a bug: when the index is gone, it looks for every rate there could be.
func (s *service) convert() error {
	if _, err := os.Stat(filepath.Join(s.rates, "index")); err == nil {
		return nil
	}
	for i := range 100_000 {
		if _, err := os.Stat(filepath.Join(s.rates, fmt.Sprint(i%100, ".rate"))); err == nil {
			break
		}
	}
	return nil
}

func (s *service) record() error {
	_, err := s.ledger.WriteAt(make([]byte, 256<<10), 0)
	return errors.Join(err, s.ledger.Sync())
}

func hash(rounds int) {
	var block [4096]byte
	for range rounds {
		sum := sha256.Sum256(block[:])
		copy(block[:], sum[:])
	}
}

// roundsIn scales the work to this machine, by the fastest of a few tries.
func roundsIn(d time.Duration) int {
	const rounds = 100
	fastest := time.Hour
	for range 20 {
		start := time.Now()
		hash(rounds)
		fastest = min(fastest, time.Since(start))
	}
	return int(rounds * d / fastest)
}
