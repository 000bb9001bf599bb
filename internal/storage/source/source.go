// Package source reads explained spans from files and from stores alike.
package source

import (
	"context"
	"fmt"
	"hash/maphash"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/store"
)

// MaxSpans is the most spans that one call of Spans passes on. Each costs about 200 bytes.
const MaxSpans = 5_000_000

// Source holds spans.
type Source interface {
	// Name is for a person, and holds no password.
	Name() string
	// Spans passes on each of the application's spans that a filter chooses, once, in no
	// order. It stops at visit's first error.
	Spans(ctx context.Context, f store.SpanFilter, visit func(*pb.Span) error) (Reading, error)
	// Traces returns all the parts of some traces. A trace that is not found is empty.
	Traces(ctx context.Context, ids []string) (map[string]*store.Trace, error)
	Close() error
}

// Reading says what a call of Spans could not pass on.
type Reading struct {
	// Stored is set for a store, which may not have been given the fast spans.
	Stored bool
	// Repeats counts the spans that came a second time, and Invalid those with no id or impossible times.
	Repeats, Invalid int
	// Cuts says where files end in the middle of a batch.
	Cuts []string
}

// deduplicator passes on each span once, and counts the repeats.
type deduplicator struct {
	Reading
	seed  maphash.Seed
	seen  map[uint64]struct{}
	visit func(*pb.Span) error
}

func newDeduplicator(visit func(*pb.Span) error) *deduplicator {
	return &deduplicator{seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}, visit: visit}
}

func (s *deduplicator) pass(span *pb.Span) error {
	type identity struct {
		trace, span string
		start       int64
	}
	id := maphash.Comparable(s.seed, identity{span.TraceId, span.SpanId, span.StartTimeUnixNano})
	if _, again := s.seen[id]; again {
		s.Repeats++
		return nil
	} else if len(s.seen) == MaxSpans {
		return fmt.Errorf("it has over %d spans, which is the limit: choose a shorter time, a service or an operation", MaxSpans)
	}
	s.seen[id] = struct{}{}
	return s.visit(span)
}
