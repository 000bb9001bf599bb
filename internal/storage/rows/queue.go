package rows

import (
	"math"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
)

// QueuedMs is how long a server span's request waited before the span began. It is 0 for a value that is no duration.
func QueuedMs(s *pb.Span) float64 {
	if ms := fields(s.GetAttributes().GetFields()).number(attr.Queued); ms > 0 && ms < math.MaxInt64/1e6 {
		return ms
	}
	return 0
}

// LatencyMs is a span's duration with the time that it was queued. A verdict's impact is a part of that, and may
// exceed the duration.
func LatencyMs(s *pb.Span) float64 { return float64(s.DurationNano)/1e6 + QueuedMs(s) }
