package machine

import (
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Sink is a tracing back end that keeps spans in memory.
type Sink struct {
	// Exporter holds the YAML settings of an otlp_http exporter that sends to the sink.
	Exporter map[string]any

	mu    sync.Mutex
	spans []explained.Span
}

// NewSink listens on an address of this machine's until the test ends.
func NewSink(t *testing.T, host string) *Sink {
	t.Helper()
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	s := &Sink{Exporter: map[string]any{"endpoint": "http://" + listener.Addr().String(), "compression": "none"}}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the collector was stopped
		}
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		if assert.NoError(t, err) {
			s.mu.Lock()
			defer s.mu.Unlock()
			for span := range explained.Spans(traces) {
				s.spans = append(s.spans, span)
			}
		}
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

// Await returns the first span of a service that begins after the call and has a given name and attributes. An
// attribute whose value is "" must be absent.
func (s *Sink) Await(t *testing.T, service, name string, attributes map[string]string) explained.Span {
	t.Helper()
	return s.AwaitSince(t, time.Now(), service, name, attributes)
}

// AwaitSince is Await for a span that begins after a given time.
func (s *Sink) AwaitSince(t *testing.T, since time.Time, service, name string, attributes map[string]string) explained.Span {
	t.Helper()
	began, last := time.Now(), "no such span came"
	for seen := 0; time.Since(began) < harness.MaxWait; time.Sleep(10 * time.Millisecond) {
		s.mu.Lock()
		fresh := s.spans[seen:]
		s.mu.Unlock()
		seen += len(fresh)
		for _, span := range fresh {
			if span.Service != service || span.Name() != name || span.StartTimestamp().AsTime().Before(since) {
				continue
			}
			fits := true
			for key, want := range attributes {
				fits = fits && span.Text(key) == want
			}
			if fits {
				return span
			}
			last = pretty(span)
		}
	}
	t.Fatalf("no %q of %s has %v; the last was:\n%s", name, service, attributes, last)
	return explained.Span{}
}

func pretty(span explained.Span) (text string) {
	for key, value := range span.Attributes().All() {
		text += key + "=" + value.AsString() + "\n"
	}
	return text
}
