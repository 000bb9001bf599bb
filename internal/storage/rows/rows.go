// Package rows turns explained spans and kernel events from OTLP into the API's
// messages, which are what every database keeps, and back.
package rows

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
)

// Batch is rows in no order. Its texts are valid UTF-8, and its numbers finite.
// Rows may share their parts, so they are never changed.
type Batch struct {
	Spans  []*pb.Span
	Edges  []*pb.Edge
	Events []*pb.Event
	Pieces []*pb.RecordingPiece
	// Refused counts what was left out, by reason.
	Refused map[string]int
	// Rejection is what the database said of the last row that it refused.
	Rejection error
}

// The reasons for which a row is refused.
const (
	NoID     = "no_id"
	BadTime  = "bad_time"
	TooOld   = "too_old"
	Newer    = "newer_format"
	Rejected = "rejected" // by the database
)

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.Spans) + len(b.Edges) + len(b.Events) + len(b.Pieces) }

// Refuse counts a row that is left out.
func (b *Batch) Refuse(reason string) {
	if b.Refused == nil {
		b.Refused = map[string]int{}
	}
	b.Refused[reason]++
}

// Row is a span, an edge, an event or a piece of a recording.
type Row interface{ GetStartTimeUnixNano() int64 }

// maxAhead is how far in the future a row may begin, to allow for a wrong clock. A later row would outlive
// its retention.
const maxAhead = 24 * time.Hour

// Expire refuses the rows that a retention would remove at once, or too late.
func (b *Batch) Expire(now time.Time, maxAge time.Duration) {
	oldest, newest := now.Add(-maxAge).UnixNano(), now.Add(maxAhead).UnixNano()
	b.Spans, b.Edges, b.Events = within(b, b.Spans, oldest, newest), within(b, b.Edges, oldest, newest), within(b, b.Events, oldest, newest)
	b.Pieces = within(b, b.Pieces, oldest, newest)
}

func within[R Row](b *Batch, list []R, oldest, newest int64) []R {
	return slices.DeleteFunc(list, func(r R) bool {
		switch at := r.GetStartTimeUnixNano(); {
		case at < oldest:
			b.Refuse(TooOld)
		case at > newest:
			b.Refuse(BadTime)
		default:
			return false
		}
		return true
	})
}

// ParseTraceID reads a trace id in hexadecimal. Leading zeros may be missing, as in Jaeger's UI.
func ParseTraceID(text string) (id pcommon.TraceID, err error) {
	digits := strings.TrimSpace(text)
	if len(digits) >= len(id) && len(digits) <= 2*len(id) {
		if _, err = hex.Decode(id[:], []byte(strings.Repeat("0", 2*len(id)-len(digits))+digits)); err == nil && !id.IsEmpty() {
			return id, nil
		}
	}
	return id, fmt.Errorf("%.80q is not a trace id: expected 32 hexadecimal digits, not all zero", text)
}

// origin is what a resource says of its rows.
func origin(resource pcommon.Resource) (service, host string) {
	if v, ok := resource.Attributes().Get("service.name"); ok {
		service = text(v.AsString())
	}
	if v, ok := resource.Attributes().Get("host.name"); ok {
		host = text(v.AsString())
	}
	return service, hostOf(resource.Attributes(), host)
}

// hostOf returns kernel.host, or otherwise. kernel.host is the node that numbers the pids, whereas host.name may be a container's.
func hostOf(attributes pcommon.Map, otherwise string) string {
	if v, ok := attributes.Get(attr.Host); ok {
		return text(v.AsString())
	}
	return otherwise
}
