// Known is a Go program whose profiles are known. Its argument is rounds, forever, hoard or serve;
// the last does each kind of work in requests of its own, which run at the same time.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/underspan/underspan/testbed/internal/tracing"
)

var (
	sink atomic.Int64
	kept []byte
)

// spin is inlined, and leaves its callers without a frame.
func spin(n int) (sum int) {
	for i := range n {
		sum = (sum*31 + i) % 1000003
	}
	return sum
}

//go:noinline
func hot() int { return spin(8e6) }

//go:noinline
func warm() int { return spin(8e5) }

//go:noinline
func rival() int { return spin(8e6 + 1) }

func blocker() { time.Sleep(40 * time.Millisecond) }

// relay waits a moment in one place and then long in another, with no syscall between.
func relay() {
	first, second := make(chan struct{}), make(chan struct{})
	go func() {
		time.Sleep(time.Millisecond)
		close(first)
		go func() {
			time.Sleep(60 * time.Millisecond)
			close(second)
		}()
	}()
	prelude(first)
	answer(second)
}

func prelude(c chan struct{}) { <-c }

func answer(c chan struct{}) { <-c }

func doze() { time.Sleep(2 * time.Millisecond) }

func hoard() {
	var stats runtime.MemStats
	sink.Add(int64(warm() + hot())) // by which it is found, and probed
	time.Sleep(1500 * time.Millisecond)
	for range 500_000 {
		kept = make([]byte, 256)
	}
	runtime.ReadMemStats(&stats)
	fmt.Println("allocated", stats.TotalAlloc, "in blocks of", len(kept))
}

func rounds(n int) {
	for range n {
		sink.Add(int64(hot() + warm()))
		blocker()
		doze()
	}
}

func serve() error {
	shutdown, err := tracing.Start(context.Background())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	routes := map[string]func(){
		"/hot": func() { sink.Add(int64(hot())) }, "/rival": func() { sink.Add(int64(rival())) }, "/blocker": blocker, "/relay": relay,
	}
	for path, work := range routes {
		mux.Handle(path, otelhttp.NewHandler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { work() }), path,
			otelhttp.WithSpanNameFormatter(func(string, *http.Request) string { return path })))
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	var clients sync.WaitGroup
	for path := range routes {
		clients.Go(func() {
			for range 8 {
				response, err := server.Client().Get(server.URL + path)
				if err != nil {
					log.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, response.Body) // it is empty
				_ = response.Body.Close()
			}
		})
	}
	clients.Wait()
	return shutdown(context.Background())
}

func main() {
	switch os.Args[1] {
	case "rounds":
		rounds(8)
	case "forever":
		rounds(math.MaxInt)
	case "hoard":
		hoard()
	case "serve":
		if err := serve(); err != nil {
			log.Fatal(err)
		}
	}
}
