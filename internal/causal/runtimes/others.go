package runtimes

import (
	"net/netip"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Others answers questions about a request from the other spans of its batch. Each answer is worked
// out when it is asked for.
type Others interface {
	// Calls returns the client spans among the request's span and its descendants, in order.
	Calls() []timeline.Interval
	// DescendantEdges returns the starts and ends of its descendants, in order.
	DescendantEdges() []record.Time
	// Inbound returns the socket on which it or an ancestor came in, or 0.
	Inbound() record.Object
	// OverlapsOtherTrace reports whether a span of another trace is open on its actor meanwhile.
	OverlapsOtherTrace() bool
	// IsCrowded reports whether a span that is neither its ancestor nor its descendant is open on its
	// actor meanwhile, for longer than the clocks' slack.
	IsCrowded() bool
	// Marks appends the starts and ends of other spans on its actor that lie in an interval. With
	// skipInbound it leaves out imprecise ones of requests whose socket calls mark them better.
	Marks(list []Mark, during timeline.Interval, skipInbound bool) []Mark
	// Collector returns the address to which its process sends spans. That is invalid if unknown.
	Collector() netip.AddrPort
}

// Mark is the start or the end of another span on a request's thread.
type Mark struct {
	At    record.Time
	IsEnd bool
	// Unsure is set for a start that may lie before the request's start or after it.
	Unsure bool
	// Own is set for a descendant of the request's span.
	Own   bool
	Trace [16]byte
}
