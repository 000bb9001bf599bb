// Package deadline lets the causal processor ask the domain processors of the same collector, which
// come after it, whether a span is late. A late span needs its verdict, however usual its duration is.
package deadline

import (
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Checker must be comparable, and safe for concurrent use.
type Checker interface {
	// IsLate reports whether a span ran past its deadline, or past the close of its window.
	IsLate(resource pcommon.Resource, span ptrace.Span) bool
}

var checkers sync.Map

// Register adds a checker, until it is given to Unregister.
func Register(c Checker) { checkers.Store(c, nil) }

// Unregister does nothing for a checker that is not registered.
func Unregister(c Checker) { checkers.Delete(c) }

// IsLate reports whether any checker finds a span late.
func IsLate(resource pcommon.Resource, span ptrace.Span) (late bool) {
	checkers.Range(func(c, _ any) bool {
		late = c.(Checker).IsLate(resource, span)
		return !late
	})
	return late
}
