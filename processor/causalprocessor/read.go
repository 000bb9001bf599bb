package causalprocessor

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
)

// glance is what must be known of a whole request before any of its resources is read.
type glance struct {
	hasChunks bool
	// Of the spans, long counts those that last explain_above, and severe those of them that last attr.AlwaysSlow.
	spans, long, severe int
	// The spans ended from firstEnd to lastEnd, in Unix nanoseconds. Neither is after the request's arrival.
	firstEnd, lastEnd int64
}

func glanceAt(traces ptrace.Traces, arrived time.Time, explainAbove time.Duration) glance {
	now := arrived.UnixNano()
	g := glance{firstEnd: now}
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			g.add(scope.Spans(), now, explainAbove)
		}
	}
	return g
}

func (g *glance) add(spans ptrace.SpanSlice, now int64, explainAbove time.Duration) {
	g.spans += spans.Len()
	for i := range spans.Len() {
		span := spans.At(i)
		g.hasChunks = g.hasChunks || span.Name() == envelope.SpanName && envelope.Is(span)
		end := int64(min(uint64(span.EndTimestamp()), uint64(now)))
		g.firstEnd, g.lastEnd = min(g.firstEnd, end), max(g.lastEnd, end)
		if d := time.Duration(end - int64(span.StartTimestamp())); d >= explainAbove {
			g.long++
			if d >= attr.AlwaysSlow {
				g.severe++
			}
		}
	}
}

// senderOf adds to a client what a resource's attributes say of its process.
func senderOf(resource pcommon.Resource, s join.Sender) join.Sender {
	for key, value := range resource.Attributes().All() {
		switch key {
		case "process.pid":
			s.PID = number(value)
		case "container.id":
			s.Container = value.Str()
		case "service.instance.id":
			s.Instance = value.Str()
		case "host.name":
			s.Host = value.Str()
		case "telemetry.sdk.language":
			s.Language = value.Str()
		}
	}
	return s
}

func serviceOf(resource pcommon.Resource) string {
	if name, ok := resource.Attributes().Get("service.name"); ok {
		return name.Str()
	}
	return ""
}

// number reads an integer, or returns 0. It also takes a string, which is all that OTEL_RESOURCE_ATTRIBUTES can
// give, and a double, which is all that JavaScript has.
func number(v pcommon.Value) int64 {
	switch v.Type() {
	case pcommon.ValueTypeInt:
		return v.Int()
	case pcommon.ValueTypeStr:
		n, _ := strconv.ParseInt(v.Str(), 10, 64)
		return n
	case pcommon.ValueTypeDouble:
		if d := v.Double(); d >= 0 && d <= math.MaxUint32 {
			return int64(d)
		}
	default:
	}
	return 0
}

// read collects the spans of a resource that are ours to explain. It returns the
// moment that the timeline must reach for them, or 0 if there is none to wait for.
func (e *explainer) read(resource ptrace.ResourceSpans, now time.Time) (newest int64) {
	e.claimed, e.hasOurPrefix = false, false
	horizon := now.Add(e.config.MaxWait).UnixNano()
	for n, scope := range resource.ScopeSpans().All() {
		if isOurScope(scope.Scope().Name()) {
			e.claimed = true
			continue
		}
		list := scope.Spans()
		spans, read := slices.Grow(e.spans, list.Len()), slices.Grow(e.batch.Spans, list.Len())
		for i := range list.Len() {
			read = append(read[:len(spans)], join.Span{Scope: uint16(n)})
			span, s := list.At(i), &read[len(spans)]
			if fresh := e.readSpan(span, s); !fresh {
				continue
			}
			spans = append(spans, span)
			if s.Plausible() && s.End < horizon {
				newest = max(newest, s.Latest())
			}
		}
		e.spans, e.batch.Spans = spans, read[:len(spans)]
	}
	return newest
}

// isReadInitial has the first letters of all the names that readSpan looks for.
var isReadInitial = [256]bool{'c': true, 'k': true, 'n': true, 't': true}

// acquires reports whether a client span's name is one that instrumentations give to getting a connection from a pool:
// SQLAlchemy's, pg's, pgx's and JDBC's.
func acquires(name string) bool {
	return name == "connect" || strings.HasSuffix(name, "pool.connect") || strings.HasSuffix(name, ".acquire") || strings.HasSuffix(name, ".getConnection")
}

// readSpan reads into s what the join needs of a span. fresh is false for a span that an earlier collector has explained.
func (e *explainer) readSpan(span ptrace.Span, s *join.Span) (fresh bool) {
	s.Trace, s.ID, s.Parent = span.TraceID(), span.SpanID(), span.ParentSpanID()
	s.Start, s.End = int64(span.StartTimestamp()), int64(span.EndTimestamp())
	s.Failed = s.Duration() >= e.config.ExplainAbove && span.Status().Code() == ptrace.StatusCodeError
	switch span.Kind() {
	case ptrace.SpanKindServer:
		s.Kind = join.Server
	case ptrace.SpanKindClient:
		s.Kind, s.Acquires = join.Client, acquires(span.Name())
	default:
	}
	for key, value := range span.Attributes().All() {
		if key == "" || !isReadInitial[key[0]] {
			continue
		}
		switch key {
		case attr.Join:
			e.claimed = true
			if value.Str() != join.None.String() {
				return false
			}
		case "thread.id":
			s.ThreadID = number(value)
		case "thread.name":
			copy(s.ThreadName[:], value.Str())
		case "network.peer.port", "net.sock.peer.port":
			s.PeerPort = uint16(number(value))
		case "client.port", "net.peer.port":
			if s.PeerPort == 0 {
				s.PeerPort = uint16(number(value))
			}
		default:
			if mayBeOurs(key) {
				e.claimed, e.hasOurPrefix = e.claimed || isFinding(key), true
			}
		}
	}
	return true
}
