// Package store is what the back ends that keep evidence have in common. The
// package storetest holds each of them to it.
package store

import (
	"context"
	"errors"
	"fmt"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
)

// Store keeps rows. It is safe for concurrent use. Making one touches nothing: every
// call readies it first, so a database that is down is tried again each time.
type Store interface {
	// Ready creates or migrates the schema, if that has not been done.
	Ready(ctx context.Context) error
	// Write may be repeated with any of the same rows, and each is still read once.
	// It counts the rows that it refuses in the batch, and may remove them.
	Write(ctx context.Context, b *rows.Batch) error
	// Trace returns some parts of a trace, which are empty if it is not known.
	Trace(ctx context.Context, id string, parts Parts) (*Trace, error)
	// Spans returns a page of spans, the latest start first.
	Spans(ctx context.Context, f SpanFilter, page Page) ([]*pb.Span, error)
	// Sampled returns up to limit of the spans that have causal.sample, from all over the filter's window and in no order.
	Sampled(ctx context.Context, f SpanFilter, limit int) ([]*pb.Span, error)
	// Slowest returns the longest span with a verdict, or else the longest, or nil.
	Slowest(ctx context.Context) (*pb.Span, error)
	// Events returns a page of the events that belong to no trace, the latest start first.
	Events(ctx context.Context, f EventFilter, page Page) ([]*pb.Event, error)
	// Causes sums the verdicts for each step of nanoseconds from the filter's start:
	// in order of step, and then the costliest first.
	Causes(ctx context.Context, f SpanFilter, step int64) ([]Total, error)
	// Extent returns the least window that holds every span. It is empty if there is none.
	Extent(ctx context.Context) (Window, error)
	// Cells sums the spans for each step of nanoseconds from the epoch, in order of their keys.
	Cells(ctx context.Context, f SpanFilter, step int64) ([]Cell, error)
	// Groups sums the spans of each kind, the costliest first: up to MaxGroups, and one more if there are more,
	// in which case some may be empty.
	Groups(ctx context.Context, f SpanFilter) ([]Group, error)
	// Recordings returns up to MaxRecordings that have all their pieces, the latest first. Each
	// has mention, such as a trace id, somewhere in its description.
	Recordings(ctx context.Context, mention string) ([]*pb.Recording, error)
	// Pieces returns those of a recording, in no order and perhaps repeated.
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

// CheckVersion refuses a format from a later release, and an earlier one that may not be migrated.
func CheckVersion(found, current int, migrate bool) error {
	switch {
	case found > current:
		return fmt.Errorf("%w: it has version %d, and this release knows up to %d; upgrade Underspan", ErrFormat, found, current)
	case found < current && !migrate:
		return fmt.Errorf("%w: it has version %d, and a collector that writes to it must first bring it to %d", ErrFormat, found, current)
	}
	return nil
}
