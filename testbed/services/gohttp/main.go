// Command gohttp is the zoo's net/http service. It listens on ADDR, with TLS
// if TLS_CERT and TLS_KEY name a certificate and its key.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/underspan/underspan/testbed/internal/tracing"
	"github.com/underspan/underspan/testbed/internal/work"
)

func main() {
	tracing.Serve(run)
}

func run(ctx context.Context, addr string) error {
	server := &http.Server{Addr: addr, Handler: otelhttp.NewHandler(routes(work.New()), "server")}
	failed := make(chan error, 1)
	go func() { failed <- serve(server) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// A request that is stuck in a fault must not keep the other spans from being flushed.
	grace, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		log.Printf("abandoning open requests: %v", err)
	}
	return nil
}

func routes(worker *work.Worker) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /work", func(w http.ResponseWriter, r *http.Request) {
		if err := worker.Do(r.Context(), r.URL.RawQuery); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

func serve(server *http.Server) error {
	if cert, key := os.Getenv("TLS_CERT"), os.Getenv("TLS_KEY"); cert != "" && key != "" {
		return server.ListenAndServeTLS(cert, key)
	}
	return server.ListenAndServe()
}
