// Package rule declares the inferences that a verdict rests on.
//
// The records often fit more than one reading. A rule is one way of choosing among them, and its
// doubt is the chance that the choice is wrong. Doubts only ever flow into a verdict's confidence:
// no rule looks at a doubt to decide what to do.
//
// Each package that a verdict passes through has one file, rules.go, with all its rules and
// tolerances. The comment on each gives its physical source. A number whose comment says "fitted"
// has no such source, and was chosen so that the zoo's incidents come out right. All doubts are of
// that kind. The linter refuses a tuned number anywhere else in those packages.
package rule

import (
	"time"

	"github.com/underspan/underspan/internal/model/cause"
)

// Rule is one inference. It never changes. A nil *Rule stands for what the records state outright.
type Rule struct {
	id    string
	cause cause.Cause
	doubt float64
}

// New declares a rule about whose some time is, or what a request awaited in user space.
// The id begins with the name of the package that declares it.
func New(id string, doubt float64) *Rule { return &Rule{id: id, doubt: doubt} }

// ForCause declares a rule that names a cause.
func ForCause(id string, c cause.Cause, doubt float64) *Rule { return &Rule{id, c, doubt} }

// String returns the rule's id.
func (r *Rule) String() string {
	if r == nil {
		return "recorded"
	}
	return r.id
}

// Cause is the cause that the rule names. It is [cause.Unknown] unless the rule came from [ForCause].
func (r *Rule) Cause() cause.Cause {
	if r == nil {
		return cause.Unknown
	}
	return r.cause
}

// Doubt is the chance that the rule is wrong where it applies.
func (r *Rule) Doubt() float64 {
	if r == nil {
		return 0
	}
	return r.doubt
}

// Either is the chance that at least one of two independent doubts holds.
func Either(a, b float64) float64 { return a + b - a*b }

// Part returns a share of a duration, to the nearest nanosecond. A share of 1 is the whole.
func Part(share float64, d time.Duration) time.Duration { return time.Duration(share*float64(d) + 0.5) }
