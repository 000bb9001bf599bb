package source

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/base/progress"
	"github.com/underspan/underspan/internal/storage/store"
)

const pageSize = 2000

type stored struct {
	store.Store
	name  string
	meter *progress.Meter
}

// FromStore reads the store that was opened at a directory or URL, and closes the store when it is closed itself.
func FromStore(s store.Store, location string, meter *progress.Meter) Source {
	if strings.Contains(location, "://") {
		// A DSN may hold a password in its user or in its parameters.
		u, err := url.Parse(location)
		location = "ClickHouse"
		if err == nil {
			location += " at " + u.Host + u.Path
		}
	}
	return &stored{s, location, meter}
}

func (s *stored) Name() string { return s.name }

// Spans pages back by start time. Paging by an offset from the latest span would grow slow, and would shift under a collector's writes.
func (s *stored) Spans(ctx context.Context, f store.SpanFilter, visit func(*pb.Span) error) (Reading, error) {
	defer s.meter.Clear()
	once, page := newDeduplicator(visit), store.Page{Limit: pageSize}
	for {
		spans, err := s.Store.Spans(ctx, f, page)
		if err != nil {
			return Reading{}, err
		}
		for _, span := range spans {
			if span.StartTimeUnixNano+1 != f.To {
				f.To, page.Offset = span.StartTimeUnixNano+1, 0
			}
			page.Offset++
			if err := once.pass(span); err != nil {
				return Reading{}, fmt.Errorf("%s: %w", s.name, err)
			}
		}
		if len(spans) < pageSize {
			return Reading{Stored: true}, nil
		}
		s.meter.Show("Reading spans: %d, back to %s", len(once.seen), Format(f.To))
	}
}

func (s *stored) Traces(ctx context.Context, ids []string) (_ map[string]*store.Trace, err error) {
	defer s.meter.Clear()
	found := map[string]*store.Trace{}
	for n, id := range ids {
		s.meter.Show("Reading evidence: trace %d of %d", n+1, len(ids))
		if found[id] != nil {
			continue
		} else if found[id], err = s.Trace(ctx, id, store.Spans|store.Edges|store.Events); err != nil {
			return nil, err
		}
	}
	return found, nil
}
