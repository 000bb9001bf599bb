package differential

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // the exporter's default

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

// BackEnd refuses requests over a limit, and counts the spans of the rest.
type BackEnd struct {
	// Type is the type of the exporter that sends to the back end. Keys are that exporter's settings, as a YAML map
	// without braces.
	Type, Keys string
	// Limit is the largest request that is accepted, in bytes of Encoding.
	Limit    int
	Encoding ptrace.Marshaler
	// Fetch, if set, is called once the collector has stopped.
	Fetch func()

	mu      sync.Mutex
	arrived Arrived
	seen    map[pcommon.SpanID]bool
}

// Arrived counts what a back end has accepted.
type Arrived struct{ Spans, Repeated, Gained, Bytes int }

// Accept counts a request.
func (b *BackEnd) Accept(traces ptrace.Traces) {
	b.mu.Lock()
	defer b.mu.Unlock()
	encoded, _ := b.Encoding.MarshalTraces(traces) // it takes any traces
	b.arrived.Bytes += len(encoded)
	if b.seen == nil {
		b.seen = map[pcommon.SpanID]bool{}
	}
	for span := range explained.Spans(traces) {
		if b.seen[span.SpanID()] {
			b.arrived.Repeated++
			continue
		}
		b.seen[span.SpanID()] = true
		b.arrived.Spans++
		if span.Text(attr.Join) != "" {
			b.arrived.Gained++
		}
	}
}

// Arrived returns the counts so far.
func (b *BackEnd) Arrived() Arrived {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.arrived
}

type grpcService struct {
	ptraceotlp.UnimplementedGRPCServer
	backEnd *BackEnd
}

func (s *grpcService) Export(_ context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	s.backEnd.Accept(request.Traces())
	return ptraceotlp.NewExportResponse(), nil
}

// GRPC returns a server with gRPC's default limit.
func GRPC(t *testing.T) *BackEnd {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b := &BackEnd{Type: "otlp_grpc", Keys: fmt.Sprintf("endpoint: %q, tls: {insecure: true}", listener.Addr()), Limit: 4 << 20, Encoding: new(ptrace.ProtoMarshaler)}
	server := grpc.NewServer()
	ptraceotlp.RegisterGRPCServer(server, &grpcService{backEnd: b})
	go func() { _ = server.Serve(listener) }() // it returns on Stop
	t.Cleanup(server.Stop)
	return b
}

// HTTP returns a server that answers 413 to more than nginx's default limit, unpacked.
func HTTP(t *testing.T) *BackEnd {
	return serveHTTP(t, "proto", new(ptrace.ProtoMarshaler), new(ptrace.ProtoUnmarshaler))
}

// JSON is [HTTP] with requests encoded as JSON.
func JSON(t *testing.T) *BackEnd {
	return serveHTTP(t, "json", new(ptrace.JSONMarshaler), new(ptrace.JSONUnmarshaler))
}

func serveHTTP(t *testing.T, encoding string, encoder ptrace.Marshaler, decoder ptrace.Unmarshaler) *BackEnd {
	b := &BackEnd{Type: "otlp_http", Limit: 1 << 20, Encoding: encoder}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		unpacked, err := gzip.NewReader(r.Body)
		if !assert.NoError(t, err) {
			return
		}
		body, err := io.ReadAll(unpacked)
		assert.NoError(t, err)
		if len(body) > b.Limit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		traces, err := decoder.UnmarshalTraces(body)
		if assert.NoError(t, err) {
			b.Accept(traces)
		}
	}))
	t.Cleanup(server.Close)
	b.Keys = fmt.Sprintf("endpoint: %q, encoding: %s", server.URL, encoding)
	return b
}
