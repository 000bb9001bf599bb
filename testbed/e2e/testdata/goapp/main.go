// Command goapp runs spans on concurrent goroutines from the moment that it
// starts. It writes its own OTLP, so that any Go release builds it in seconds.
package main

import (
	"context"
	"fmt"
	"io"
	"math/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"
)

const wait = 300 * time.Millisecond

var work = map[string]func() func(){
	"sleep": func() func() { return func() { time.Sleep(wait) } },
	"naps": func() func() {
		return func() {
			for i := 0; i < 20; i++ {
				time.Sleep(wait / 20)
			}
		}
	},
	"timer": func() func() {
		ctx, cancel := context.WithCancel(context.Background())
		return func() {
			defer cancel()
			select {
			case <-ctx.Done():
			case <-time.After(wait + wait/4):
			}
		}
	},
	"timeout": func() func() {
		never := make(chan int)
		return func() {
			select {
			case <-never:
			case <-time.After(wait + wait/4):
			}
		}
	},
	"mutex": func() func() {
		var mu sync.Mutex
		mu.Lock()
		time.AfterFunc(wait+wait/2, mu.Unlock)
		return mu.Lock
	},
	"channel": func() func() {
		done := make(chan int)
		time.AfterFunc(2*wait, func() { close(done) })
		return func() { <-done }
	},
	"socket": func() func() {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		client := must(net.Dial("tcp", listener.Addr().String()))
		server := must(listener.Accept())
		time.AfterFunc(wait-wait/4, func() { must(server.Write([]byte{0})) })
		return func() { must(client.Read([]byte{0})) }
	},
	"full socket": func() func() {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		client := must(net.Dial("tcp", listener.Addr().String()))
		server, payload := must(listener.Accept()), make([]byte, 16<<20)
		time.AfterFunc(wait+wait/8, func() { must(io.CopyN(io.Discard, server, int64(len(payload)))) })
		return func() { must(client.Write(payload)) }
	},
	"compute": func() func() {
		return func() {
			for start := time.Now(); time.Since(start) < wait/2; {
			}
		}
	},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	var mu sync.Mutex
	var spans []string
	span := func(name string, do func()) {
		start := time.Now()
		do()
		end := start.Add(time.Since(start))
		mu.Lock()
		defer mu.Unlock()
		spans = append(spans, fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%d"}`,
			rand.Uint64(), rand.Uint64(), name, start.UnixNano(), end.UnixNano()))
	}
	span("first", func() { time.Sleep(wait) })
	var wg sync.WaitGroup
	for name, prepare := range work {
		wg.Add(1)
		go func(name string, do func()) {
			defer wg.Done()
			span(name, do)
		}(name, prepare())
		time.Sleep(3 * time.Millisecond)
	}
	wg.Wait()
	peer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(wait / 3) }))
	for _, name := range []string{"dial", "untraced call"} {
		span(name, func() { must(0, must(http.Get(peer.URL)).Body.Close()) })
	}
	body := `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`
	response := must(http.Post(os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+"/v1/traces", "application/json", strings.NewReader(body)))
	must(0, response.Body.Close())
}
