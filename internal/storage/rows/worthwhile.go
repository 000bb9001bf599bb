package rows

import (
	"fmt"
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/model/envelope"
)

// DefaultKeepAbove is the default of keep_above. It equals that of explain_above, from which a span may have a verdict.
const DefaultKeepAbove = 5 * time.Millisecond

// CheckKeepAbove refuses a bare number, which is read as nanoseconds.
func CheckKeepAbove(keepAbove time.Duration) error {
	if keepAbove != 0 && keepAbove < time.Microsecond {
		return fmt.Errorf("'keep_above' must be 0, or a duration with a unit such as 5ms, not %v", keepAbove)
	}
	return nil
}

// Worthwhile returns a copy of the spans that a database should have: those with a
// verdict, their kernel spans, business events, and any other that lasts long enough.
func Worthwhile(traces ptrace.Traces, keepAbove time.Duration) ptrace.Traces {
	return WorthwhileOf(traces, keepAbove, nil)
}

// WorthwhileOf is like Worthwhile, but copies only the chosen traces. A nil map chooses all.
func WorthwhileOf(traces ptrace.Traces, keepAbove time.Duration, chosen map[pcommon.TraceID]bool) ptrace.Traces {
	kept := ptrace.NewTraces()
	for _, resource := range traces.ResourceSpans().All() {
		scopes := ptrace.NewScopeSpansSlice()
		for _, scope := range resource.ScopeSpans().All() {
			spans := ptrace.NewSpanSlice()
			for _, span := range scope.Spans().All() {
				if (chosen == nil || chosen[span.TraceID()]) && isWorthwhile(scope, span, keepAbove) {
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

// WorthwhileSpans yields the spans that Worthwhile would copy.
func WorthwhileSpans(traces ptrace.Traces, keepAbove time.Duration) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if isWorthwhile(scope, span, keepAbove) && !yield(span) {
						return
					}
				}
			}
		}
	}
}

func isWorthwhile(scope ptrace.ScopeSpans, span ptrace.Span, keepAbove time.Duration) bool {
	return !envelope.Is(span) &&
		(scope.Scope().Name() == attr.Scope || span.EndTimestamp()-span.StartTimestamp() >= pcommon.Timestamp(keepAbove) || IsExplained(span))
}

// IsExplained reports whether a span has a verdict, or is a business event.
func IsExplained(span ptrace.Span) bool {
	has := func(key string) bool {
		_, ok := span.Attributes().Get(key)
		return ok
	}
	return has(attr.RootCause) || has(domain.AttrEvent) && !has(domain.AttrInherited)
}
