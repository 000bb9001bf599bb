package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/storage/store"
)

var dialect = store.Dialect{Instant: "fromUnixTimestamp64Nano(toInt64(?), 'UTC')", Nanos: "toUnixTimestamp64Nano(Timestamp)"}

// eventKey is the order of store.CompareEvents.
const eventKey = "Timestamp, SpanId, Depth, Host, Tid, Kind, Cause, Duration, Detail, Resource, Stack, WakerStack"

func query[R any](ctx context.Context, s *Store, scan func(driver.Rows) (R, error), sql string, args ...any) (list []R, err error) {
	err = s.do(ctx, func() error {
		result, err := s.conn.Query(ctx, sql, args...)
		if err != nil {
			return err
		}
		defer result.Close()
		for result.Next() {
			r, err := scan(result)
			if err != nil {
				return err
			}
			list = append(list, r)
		}
		return result.Err()
	})
	return list, err
}

// Trace implements store.Store.
func (s *Store) Trace(ctx context.Context, id string, parts store.Parts) (*store.Trace, error) {
	var (
		t       store.Trace
		errs    [3]error
		reading sync.WaitGroup
	)
	first := func(key string) string {
		return fmt.Sprintf(" ORDER BY %s LIMIT 1 BY %[1]s LIMIT %d", key, store.MaxRows+1)
	}
	if parts&store.Spans != 0 {
		reading.Go(func() {
			t.Spans, errs[0] = s.spans(ctx, "WHERE TraceId = ? AND Timestamp GLOBAL IN (SELECT Timestamp FROM "+s.layout.table("traces")+" WHERE TraceId = ?)"+
				first("Timestamp, SpanId"), id, id)
		})
	}
	if parts&store.Edges != 0 {
		reading.Go(func() {
			t.Edges, errs[1] = query(ctx, s, scanEdge, "SELECT "+edgeColumns+" FROM "+s.layout.table("edges")+" WHERE TraceId = ?"+first("Timestamp, Id"), id)
		})
	}
	if parts&store.Events != 0 {
		reading.Go(func() { t.Events, errs[2] = s.events(ctx, "WHERE TraceId = ?"+first(eventKey), id) })
	}
	reading.Wait()
	t.Normalize()
	return &t, cmp.Or(errs[:]...)
}

// latest returns the ORDER BY and LIMIT clauses for a page in descending order of key, without
// duplicates.
func latest(key string, page store.Page) string {
	return fmt.Sprintf(" ORDER BY %s DESC LIMIT 1 BY %s LIMIT %d OFFSET %d", strings.ReplaceAll(key, ",", " DESC,"), key, page.Limit, page.Offset)
}

// Spans implements store.Store.
func (s *Store) Spans(ctx context.Context, f store.SpanFilter, page store.Page) ([]*pb.Span, error) {
	condition, args := f.Where(dialect)
	return s.spans(ctx, "WHERE "+condition+latest("Timestamp, TraceId, SpanId", page), args...)
}

// Sampled implements store.Store.
func (s *Store) Sampled(ctx context.Context, f store.SpanFilter, limit int) ([]*pb.Span, error) {
	condition, args := f.Where(dialect)
	return s.spans(ctx, "WHERE "+condition+" AND position(Attributes, ?) > 0 AND JSONExtractFloat(Attributes, ?) > 1"+
		fmt.Sprintf(" ORDER BY sipHash64(TraceId), SpanId LIMIT 1 BY Timestamp, TraceId, SpanId LIMIT %d", limit), append(args, attr.Sample, attr.Sample)...)
}

// Slowest implements store.Store.
func (s *Store) Slowest(ctx context.Context) (*pb.Span, error) {
	found, err := s.spans(ctx, "ORDER BY RootCause != '' DESC, Duration DESC LIMIT 1")
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// Events implements store.Store.
func (s *Store) Events(ctx context.Context, f store.EventFilter, page store.Page) ([]*pb.Event, error) {
	condition, args := f.Where(dialect)
	return s.events(ctx, "WHERE TraceId = '' AND "+condition+latest(eventKey, page), args...)
}

// Causes implements store.Store.
func (s *Store) Causes(ctx context.Context, f store.SpanFilter, step int64) ([]store.Total, error) {
	condition, args := f.Where(dialect)
	return query(ctx, s, func(r driver.Rows) (t store.Total, err error) {
		err = r.Scan(&t.Step, &t.RootCause, &t.Spans, &t.ImpactMs)
		return t, err
	}, "SELECT intDiv(toUnixTimestamp64Nano(Timestamp) - toInt64(?), toInt64(?)) AS Step, RootCause, count(), sum(ImpactMs) AS Lost FROM "+s.layout.table("spans")+
		" FINAL WHERE RootCause != '' AND "+condition+" GROUP BY Step, RootCause ORDER BY Step, Lost DESC, RootCause", append([]any{f.From, step}, args...)...)
}

func (s *Store) spans(ctx context.Context, rest string, args ...any) ([]*pb.Span, error) {
	return query(ctx, s, scanSpan, "SELECT "+spanColumns+" FROM "+s.layout.table("spans")+" "+rest, args...)
}

func (s *Store) events(ctx context.Context, rest string, args ...any) ([]*pb.Event, error) {
	return query(ctx, s, scanEvent, "SELECT "+eventsTable.names()+" FROM "+s.layout.table("events")+" "+rest, args...)
}
