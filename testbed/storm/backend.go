package storm

import (
	"context"
	"net"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // the exporter's default
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// slow is the duration from which every span is owed a verdict.
const slow = 100 * time.Millisecond

// Received is what a back end has accepted.
type Received struct {
	// Spans counts the application's, each once. Repeated counts their further copies.
	Spans, Repeated, KernelSpans int
	// Bytes is the size as protobuf, and WireBytes the size after the exporter's compression.
	Bytes, WireBytes int
	// Oversized counts the exports that were refused for passing 4 MiB.
	Oversized int
	// Slow has the verdicts on spans of 100 ms or more, and Roots those on each request's first span.
	Slow, Roots Verdicts
}

// backEnd is an OTLP server with gRPC's default limit on a message.
type backEnd struct {
	ptraceotlp.UnimplementedGRPCServer
	address string
	server  *grpc.Server

	mu                  sync.Mutex
	stallFrom, stallEnd time.Time
	lastExport          time.Time
	// awaited has the first span of each export that timed out and has not come again.
	awaited  map[pcommon.SpanID]bool
	seen     map[pcommon.SpanID]bool
	received Received
	// kept has the slow spans by their traces. It is nil unless they are to be kept.
	kept map[pcommon.TraceID][]arrival
}

// arrival is a span, and how long after its end it reached the back end.
type arrival struct {
	explained.Span
	late time.Duration
}

func startBackEnd(kept map[pcommon.TraceID][]arrival) (*backEnd, error) {
	b := &backEnd{
		address: harness.FreeAddress(), seen: map[pcommon.SpanID]bool{}, awaited: map[pcommon.SpanID]bool{},
		received: Received{Slow: Verdicts{}, Roots: Verdicts{}}, kept: kept,
	}
	listener, err := net.Listen("tcp", b.address)
	if err != nil {
		return nil, err
	}
	b.server = grpc.NewServer(grpc.StatsHandler(b), grpc.WaitForHandlers(true))
	ptraceotlp.RegisterGRPCServer(b.server, b)
	go func() { _ = b.server.Serve(listener) }() // it returns on Stop
	return b, nil
}

// stall leaves exports unanswered for a time.
func (b *backEnd) stall(after, lasts time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stallFrom = time.Now().Add(after)
	b.stallEnd = b.stallFrom.Add(lasts)
}

// awaitStallEnd fails if the sender gives up first.
func (b *backEnd) awaitStallEnd(ctx context.Context) error {
	b.mu.Lock()
	from, end := b.stallFrom, b.stallEnd
	b.mu.Unlock()
	if now := time.Now(); now.Before(from) || now.After(end) {
		return nil
	}
	select {
	case <-time.After(time.Until(end)):
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// Export implements ptraceotlp.GRPCServer.
func (b *backEnd) Export(ctx context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	err := b.awaitStallEnd(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastExport = time.Now()
	if err != nil {
		for span := range explained.Spans(request.Traces()) {
			b.awaited[span.SpanID()] = true
			break
		}
		return ptraceotlp.NewExportResponse(), err
	}
	size := ctx.Value(sizeKey{}).(*stats.InPayload)
	b.received.Bytes += size.Length
	b.received.WireBytes += size.WireLength
	for span := range explained.Spans(request.Traces()) {
		delete(b.awaited, span.SpanID())
		b.count(span)
	}
	return ptraceotlp.NewExportResponse(), nil
}

func (b *backEnd) count(span explained.Span) {
	switch {
	case span.IsKernel:
		b.received.KernelSpans++
	case b.seen[span.SpanID()]:
		b.received.Repeated++
	default:
		b.seen[span.SpanID()] = true
		b.received.Spans++
		if span.Duration() < slow {
			return
		}
		if b.kept != nil {
			b.keep(span)
		}
		verdict := verdictOn(span)
		b.received.Slow[verdict]++
		if span.ParentSpanID().IsEmpty() {
			b.received.Roots[verdict]++
		}
	}
}

// keep copies a span, which would otherwise keep its whole export in memory.
func (b *backEnd) keep(span explained.Span) {
	copied := explained.Span{Span: ptrace.NewSpan(), Service: span.Service}
	span.CopyTo(copied.Span)
	b.kept[span.TraceID()] = append(b.kept[span.TraceID()], arrival{copied, time.Since(span.EndTimestamp().AsTime())})
}

// unexplained counts the slow spans so far that have a reason in causal.unexplained.
func (b *backEnd) unexplained(reason string) (spans int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for verdict, n := range b.received.Slow {
		if verdict.Unexplained == reason {
			spans += n
		}
	}
	return spans
}

// await returns when so many spans have come, or when no more are to be expected.
func (b *backEnd) await(spans int) {
	// The exporter waits up to 45 s before it tries an export again.
	const quiet, quietBeforeRetry = 5 * time.Second, 50 * time.Second
	began := time.Now()
	for done := false; !done; time.Sleep(20 * time.Millisecond) {
		b.mu.Lock()
		patience := quiet
		if len(b.awaited) > 0 {
			patience = quietBeforeRetry
		}
		done = b.received.Spans >= spans || min(time.Since(began), time.Since(b.lastExport), time.Since(b.stallEnd)) > patience
		b.mu.Unlock()
	}
}

// stop may be called again.
func (b *backEnd) stop() Received {
	b.server.Stop()
	return b.received
}

// sizeKey leads from an export's context to its size, which only a stats.Handler is told.
type sizeKey struct{}

// TagRPC implements stats.Handler.
func (*backEnd) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context {
	return context.WithValue(ctx, sizeKey{}, new(stats.InPayload))
}

// HandleRPC implements stats.Handler.
func (b *backEnd) HandleRPC(ctx context.Context, event stats.RPCStats) {
	switch event := event.(type) {
	case *stats.InPayload:
		*ctx.Value(sizeKey{}).(*stats.InPayload) = *event
	case *stats.End:
		if status.Code(event.Error) == codes.ResourceExhausted {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.received.Oversized++
		}
	}
}

// TagConn implements stats.Handler.
func (*backEnd) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }

// HandleConn implements stats.Handler.
func (*backEnd) HandleConn(context.Context, stats.ConnStats) {}
