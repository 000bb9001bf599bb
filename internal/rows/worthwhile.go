package rows

import (
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/domain"
	"github.com/underspan/underspan/internal/envelope"
)

// DefaultKeepAbove is the duration from which a span may have a verdict.
const DefaultKeepAbove = 5 * time.Millisecond

// CheckKeepAbove refuses a bare number, which is read as nanoseconds.
func CheckKeepAbove(least time.Duration) error {
	if least != 0 && least < time.Microsecond {
		return fmt.Errorf("'keep_above' must be 0, or a duration with a unit such as 5ms, not %v", least)
	}
	return nil
}

// Worthwhile returns a copy of the spans that a database should have: those with a
// verdict, their kernel spans, business events, and any other that lasts long enough.
func Worthwhile(traces ptrace.Traces, least time.Duration) ptrace.Traces {
	kept := ptrace.NewTraces()
	for _, resource := range traces.ResourceSpans().All() {
		scopes := ptrace.NewScopeSpansSlice()
		for _, scope := range resource.ScopeSpans().All() {
			spans := ptrace.NewSpanSlice()
			for _, span := range scope.Spans().All() {
				if !envelope.Is(span) && (scope.Scope().Name() == attr.Scope || isWorthwhile(span, least)) {
					span.CopyTo(spans.AppendEmpty())
				}
			}
			if spans.Len() > 0 {
				out := scopes.AppendEmpty()
				out.Scope().SetName(scope.Scope().Name())
				spans.MoveAndAppendTo(out.Spans())
			}
		}
		if scopes.Len() > 0 {
			out := kept.ResourceSpans().AppendEmpty()
			resource.Resource().CopyTo(out.Resource())
			scopes.MoveAndAppendTo(out.ScopeSpans())
		}
	}
	return kept
}

func isWorthwhile(span ptrace.Span, least time.Duration) bool {
	has := func(key string) bool {
		_, ok := span.Attributes().Get(key)
		return ok
	}
	return span.EndTimestamp()-span.StartTimestamp() >= pcommon.Timestamp(least) || has(attr.RootCause) || has(domain.AttrEvent) && !has(domain.AttrInherited)
}
