// Package store defines the interface, filters and summaries that the back ends (embedded and
// clickhouse) share. Package storetest checks each back end against it.
//
// Delivery is at least once, and a retry may split a batch differently. So every back end
// identifies a row by its content, and returns it once however often it was written.
package store

import (
	"context"
	"errors"
	"fmt"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
)

// Store keeps rows. It is safe for concurrent use. A constructor does no I/O: every method calls
// Ready first, so a database that is down is tried again each time.
type Store interface {
	// Ready creates or migrates the schema, if that has not been done.
	Ready(ctx context.Context) error
	// Write stores a batch. A row that is written twice is still read once. Write counts the rows
	// that it refuses in b.Refused, and may remove them from b.
	Write(ctx context.Context, b *rows.Batch) error
	// Trace returns the chosen parts of a trace. They are empty if the trace is unknown.
	Trace(ctx context.Context, id string, parts Parts) (*Trace, error)
	// Spans returns a page of spans, the latest start first.
	Spans(ctx context.Context, f SpanFilter, page Page) ([]*pb.Span, error)
	// Sampled returns up to limit of the spans that have causal.sample, from all over the filter's window and in no order.
	Sampled(ctx context.Context, f SpanFilter, limit int) ([]*pb.Span, error)
	// Slowest returns the longest span with a verdict, or else the longest, or nil.
	Slowest(ctx context.Context) (*pb.Span, error)
	// Events returns a page of the events that belong to no trace, the latest start first.
	Events(ctx context.Context, f EventFilter, page Page) ([]*pb.Event, error)
	// Causes sums the verdicts by root cause, in steps of step nanoseconds from the filter's start.
	// The totals are in order of step, and within a step the costliest comes first.
	Causes(ctx context.Context, f SpanFilter, step int64) ([]Total, error)
	// Extent returns the smallest window that holds every span's start. It is empty if there are no
	// spans.
	Extent(ctx context.Context) (Window, error)
	// Cells sums the spans for each step of nanoseconds from the epoch, in order of their keys.
	Cells(ctx context.Context, f SpanFilter, step int64) ([]Cell, error)
	// Groups sums the spans by GroupKey, the costliest group first. It returns MaxGroups+1 groups
	// to signal that there are more than MaxGroups, and then some may have no spans.
	Groups(ctx context.Context, f SpanFilter) ([]Group, error)
	// Recordings returns up to MaxRecordings complete recordings, the latest first, whose
	// description contains mention, such as a trace id.
	Recordings(ctx context.Context, mention string) ([]*pb.Recording, error)
	// Pieces returns the pieces of a recording, in no order and perhaps repeated.
	Pieces(ctx context.Context, recordingID string) ([]*pb.RecordingPiece, error)
	Close() error
}

// Page is a part of a list.
type Page struct{ Offset, Limit int }

// Total is what one root cause cost in one step.
type Total struct {
	Step      int64
	RootCause string
	Spans     uint64
	ImpactMs  float64
}

// ErrFormat says that a store's format is not one that this release can use.
var ErrFormat = errors.New("the store's format cannot be used")

// CheckVersion returns ErrFormat if the version found is newer than current, or is older and
// migrate is false.
func CheckVersion(found, current int, migrate bool) error {
	switch {
	case found > current:
		return fmt.Errorf("%w: it has version %d, and this release knows up to %d; upgrade Underspan", ErrFormat, found, current)
	case found < current && !migrate:
		return fmt.Errorf("%w: it has version %d, and a collector that writes to it must first bring it to %d", ErrFormat, found, current)
	}
	return nil
}
