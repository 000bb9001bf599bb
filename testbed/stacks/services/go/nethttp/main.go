// Command nethttp is the "go" stack: net/http with otelhttp, and database/sql with pgx and otelsql.
package main

import (
	"errors"
	"io"
	"log"
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/underspan/underspan/testbed/stacks/services/go/shop"
)

func main() {
	if err := shop.Serve(newHandler); err != nil {
		log.Fatal(err)
	}
}

func newHandler() (http.Handler, error) {
	pool, err := openPool(shop.MainSize, shop.MainPatience)
	hasty, failed := openPool(shop.HastySize, shop.HastyPatience)
	if err := errors.Join(err, failed); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	for path, route := range shop.Routes(pool, hasty) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			status, timing, body := route.Answer(r)
			w.Header().Set("Server-Timing", timing)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	return otelhttp.NewHandler(mux, "shop"), nil
}
