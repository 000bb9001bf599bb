package rows

import (
	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
)

// HasStates reports whether a span has its time by state.
func HasStates(s *pb.Span) bool {
	for _, key := range attr.Time {
		if s.GetAttributes().GetFields()[key] != nil {
			return true
		}
	}
	return false
}

// IsPassed reports whether a span is as its application sent it. The causal processor leaves
// a healthy span unchanged, unless its trace is in the sample.
func IsPassed(s *pb.Span) bool {
	return s.GetVerdict() == nil && fields(s.GetAttributes().GetFields()).text(attr.Join) == "" && !HasStates(s)
}

// IsBrief reports whether a span's verdict came without its kernel spans, events and stacks.
func IsBrief(s *pb.Span) bool { return fields(s.GetAttributes().GetFields()).flag(attr.Brief) }

// IsFull reports whether a span has a verdict that is not brief.
func IsFull(s *pb.Span) bool { return s.GetVerdict() != nil && !IsBrief(s) }

// OmitsStates reports whether a span's states were left out to save their cost, and not for a failed join.
func OmitsStates(s *pb.Span) bool { return IsPassed(s) || IsBrief(s) && !HasStates(s) }

// SampleWeight is the number of spans that a span in the sample stands for, and 0 for any other.
func SampleWeight(s *pb.Span) float64 {
	if weight := fields(s.GetAttributes().GetFields()).number(attr.Sample); weight > 1 {
		return weight
	}
	return 0
}

// Wait is the first cause on a span's chain: what the span itself waited for.
func Wait(v *pb.Verdict) cause.Cause {
	name := v.GetRootCause()
	if len(v.GetChain()) > 0 {
		name = v.Chain[0]
	}
	c, _ := cause.Named(name)
	return c
}
