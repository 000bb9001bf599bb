package domain

import "time"

// Key identifies a span.
type Key struct {
	Trace [16]byte
	Span  [8]byte
}

func (k Key) valid() bool { return k.Trace != [16]byte{} && k.Span != [8]byte{} }

// Span is the part of a span that the rules can see.
type Span struct {
	Key    Key
	Parent [8]byte
	Name   string
	// Start and End are zero if they are not known.
	Start, End time.Time
	// IsKernel marks a kernel child span, which is never an event of its own.
	IsKernel bool
	Details
}

// Details are the parts of a span that are read only when they are needed.
type Details interface {
	// Attribute returns an attribute of the span, or else of its resource, as text. It is "" if
	// neither has it.
	Attribute(key string) string
	Links() []Key
	Verdict() Verdict
}

// Verdict is what the causal processor said of a span. It is zero for none.
type Verdict struct {
	RootCause, Summary string
	Impact             time.Duration
}

func (s *Span) timed() bool { return !s.Start.IsZero() && !s.End.Before(s.Start) }

// Event is one thing that happened to the business. It is shared, and never changes.
type Event struct {
	Name string
	// ID is "" if it is not known.
	ID          string
	Description string
	// Trigger is the event that set this one off, or nil.
	Trigger *Event
	// phrase is the description without the trigger.
	phrase string
}

// Label is what a span gains. All its texts are valid UTF-8, under 256 bytes.
type Label struct {
	// Event is nil for a span that gains nothing.
	Event *Event
	// Inherited says that the span is a descendant of its event's span, and so has no Timing.
	Inherited bool
	Timing    Timing
	// Summary is "" for a span with no verdict and no miss.
	Summary string
}
