package envelope

import (
	"context"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// Origin is the receiver that made a batch, in this process. Nothing that comes
// over the network can put one in a context, so it proves that the batch is ours.
type Origin interface {
	// Flush asks for a chunk now. It does not wait for it.
	Flush()
	// Spent counts the CPU time of explaining spans against the receiver's budget.
	Spent(time.Duration)
	// Traced says that a process sends spans.
	Traced(pid record.PID, started record.Time)
}

// Namer is an Origin that wants to know which service a process is.
type Namer interface {
	Named(pid record.PID, started record.Time, service string)
}

type originKey struct{}

// WithOrigin marks the batches that are sent with the context.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf returns the context's mark, or nil.
func OriginOf(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}
