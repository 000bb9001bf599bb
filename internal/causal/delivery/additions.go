package delivery

import (
	"iter"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
)

// isChildScope reports whether a scope holds the child spans that causal adds.
func isChildScope(scope ptrace.ScopeSpans) bool {
	name := scope.Scope().Name()
	return name == attr.Scope || name == attr.ProbeScope
}

// isAdded reports whether causal writes an attribute on an application's span.
func isAdded(key string, _ pcommon.Value) bool {
	switch key {
	case attr.SyscallCount, attr.SyscallTop, attr.FaultCount, attr.Host, attr.PID, attr.TID, attr.Container,
		attr.Cgroup, attr.Goroutine, attr.AcceptQueue, attr.ProbeIncomplete:
		return true
	}
	return strings.HasPrefix(key, "causal.") || strings.HasPrefix(key, "kernel.time.")
}

// HasGained reports whether causal has added to an application's span.
func HasGained(span ptrace.Span) bool {
	_, joined := span.Attributes().Get(attr.Join)
	return joined
}

// isOnlySampled reports whether a span has gained its states for the sample, and no verdict.
func isOnlySampled(span ptrace.Span) bool {
	_, isSampled := span.Attributes().Get(attr.Sample)
	_, hasVerdict := span.Attributes().Get(attr.RootCause)
	return isSampled && !hasVerdict
}

func scopesOf(traces ptrace.Traces) iter.Seq[ptrace.ScopeSpans] {
	return func(yield func(ptrace.ScopeSpans) bool) {
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				if !yield(scope) {
					return
				}
			}
		}
	}
}

func anyScope(traces ptrace.Traces, is func(ptrace.ScopeSpans) bool) bool {
	for scope := range scopesOf(traces) {
		if is(scope) {
			return true
		}
	}
	return false
}

func (s *Splitter) hasAdditions(scope ptrace.ScopeSpans) bool {
	if isChildScope(scope) {
		return true
	}
	if s.Unchanged.has(scope) {
		return false
	}
	for _, span := range scope.Spans().All() {
		if HasGained(span) {
			return true
		}
	}
	return false
}

// WithoutChildSpans returns a batch without the kernel's and the probes' child spans, and whether
// it had any. If it had, the result is a copy.
func WithoutChildSpans(traces ptrace.Traces) (own ptrace.Traces, had bool) {
	if !anyScope(traces, isChildScope) {
		return traces, false
	}
	own = ptrace.NewTraces()
	for _, resource := range traces.ResourceSpans().All() {
		to := ptrace.NewResourceSpans()
		for _, scope := range resource.ScopeSpans().All() {
			if !isChildScope(scope) {
				scope.CopyTo(to.ScopeSpans().AppendEmpty())
			}
		}
		if to.ScopeSpans().Len() > 0 {
			copyResourceHeader(resource, to)
			to.MoveTo(own.ResourceSpans().AppendEmpty())
		}
	}
	return own, true
}

func copyResourceHeader(from, to ptrace.ResourceSpans) {
	from.Resource().CopyTo(to.Resource())
	to.SetSchemaUrl(from.SchemaUrl())
}

func copyScopeHeader(from, to ptrace.ScopeSpans) {
	from.Scope().CopyTo(to.Scope())
	to.SetSchemaUrl(from.SchemaUrl())
}
