package delivery

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

// maxFraming is the most that protobuf puts before a message: a tag and a length.
const maxFraming = 6

// maxNesting bounds the walk from a child span up to its application's span.
const maxNesting = 64

var sizer ptrace.ProtoMarshaler

// header is a resource or a scope without its spans. Each request with one of those spans repeats it.
type header struct {
	size size
	// request is the last request that has the header, counted from 1.
	request int
	// weighing is the last call of packer.weigh that counted the header.
	weighing int
}

type resource struct {
	header
	ptrace.ResourceSpans
}

type scope struct {
	header
	ptrace.ScopeSpans
	resource *resource
	isChild  bool
}

type span struct {
	ptrace.Span
	scope *scope
	size  size
	// owner is the application's span that a child span explains, or else the span itself.
	owner *span
	// ordinal numbers the application's spans from 0, and is -1 for ours.
	ordinal int
	// request is the request that takes the span, counted from 1.
	request int
	// bare says that the span goes without the attributes that we added.
	bare bool
}

// batch is a view of some traces, which it never changes.
type batch struct {
	spans []span
	// owned is the number of the application's spans.
	owned int
	// stock is at most the batch's size without our additions, which is what a stock collector would send.
	stock int
}

// measure reads traces whose protobuf has the given size.
func measure(traces ptrace.Traces, bytes int) *batch {
	b := &batch{spans: make([]span, 0, traces.SpanCount()), stock: bytes}
	scratch := ptrace.NewSpan()
	for _, resourceSpans := range traces.ResourceSpans().All() {
		r, empty := &resource{ResourceSpans: resourceSpans}, ptrace.NewResourceSpans()
		copyResourceHeader(resourceSpans, empty)
		r.size.own = sizer.ResourceSpansSize(empty) + maxFraming
		b.stock -= maxFraming // its length may have grown
		for _, scopeSpans := range resourceSpans.ScopeSpans().All() {
			s, empty := &scope{ScopeSpans: scopeSpans, resource: r, isChild: isChildScope(scopeSpans)}, ptrace.NewScopeSpans()
			copyScopeHeader(scopeSpans, empty)
			if bytes := sizer.ScopeSpansSize(empty) + maxFraming; s.isChild {
				s.size.added = bytes
			} else {
				s.size.own = bytes
			}
			b.stock -= s.size.added + maxFraming
			for _, each := range scopeSpans.Spans().All() {
				b.add(each, s, scratch)
			}
		}
	}
	b.findOwners()
	return b
}

func (b *batch) add(each ptrace.Span, in *scope, scratch ptrace.Span) {
	s, bytes := span{Span: each, scope: in, ordinal: -1}, framedSize(each)
	if !in.isChild {
		s.ordinal, s.size.own = b.owned, bytes
		b.owned++
		if HasGained(each) {
			each.CopyTo(scratch)
			scratch.Attributes().RemoveIf(isAdded)
			s.size.own = framedSize(scratch)
		}
	}
	s.size.added = bytes - s.size.own
	b.stock -= s.size.added
	b.spans = append(b.spans, s)
}

func framedSize(s ptrace.Span) int { return 1 + protowire.SizeBytes(sizer.SpanSize(s)) }

func (b *batch) findOwners() {
	type id struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
	}
	byID := make(map[id]*span, len(b.spans))
	for i := range b.spans {
		byID[id{b.spans[i].TraceID(), b.spans[i].SpanID()}] = &b.spans[i]
	}
	for i := range b.spans {
		s := &b.spans[i]
		s.owner = s
		for above, depth := s, 0; above != nil && depth < maxNesting; depth++ {
			if !above.scope.isChild {
				s.owner = above
				break
			}
			above = byID[id{above.TraceID(), above.ParentSpanID()}]
		}
	}
}
