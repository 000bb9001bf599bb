package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/underspan/underspan/internal/storage/store"
)

// The summaries scan a few narrow columns. They use no materialized rollup, which would count a
// retried batch twice.

var bounds = strings.ReplaceAll(fmt.Sprint(store.Bounds), " ", ", ")

// Extent implements store.Store.
func (s *Store) Extent(ctx context.Context) (store.Window, error) {
	found, err := query(ctx, s, func(r driver.Rows) (w store.Window, err error) {
		err = r.Scan(&w.From, &w.To)
		return w, err
	}, "SELECT toUnixTimestamp64Nano(min(Timestamp)), toUnixTimestamp64Nano(max(Timestamp)) + 1 FROM "+s.layout.table("spans")+" HAVING count() > 0")
	if len(found) == 0 {
		return store.Window{}, err
	}
	return found[0], err
}

// Cells implements store.Store.
func (s *Store) Cells(ctx context.Context, f store.SpanFilter, step int64) ([]store.Cell, error) {
	condition, args := f.Where(dialect)
	return query(ctx, s, func(r driver.Rows) (c store.Cell, err error) {
		var least int64
		err = r.Scan(&c.Step, &least, &c.RootCause, &c.Spans, &c.LostMs)
		c.Bound = store.BoundOf(least)
		return c, err
	}, "SELECT intDiv("+dialect.Nanos+", toInt64(?)) AS Step, roundDown(Duration, CAST("+bounds+" AS Array(Int64))) AS Least, RootCause, count(), sum(LostMs) FROM "+
		s.layout.table("spans")+" FINAL WHERE "+condition+" GROUP BY Step, Least, RootCause ORDER BY Step, Least, RootCause", append([]any{step}, args...)...)
}

// Groups implements store.Store.
func (s *Store) Groups(ctx context.Context, f store.SpanFilter) ([]store.Group, error) {
	condition, args := f.Where(dialect)
	return query(ctx, s, func(r driver.Rows) (g store.Group, err error) {
		err = r.Scan(&g.Service, &g.Name, &g.RootCause, &g.Culprit, &g.Event, &g.Entry, &g.Spans, &g.Slowed, &g.Missed, &g.LostMs, &g.TotalMs, &g.Longest, &g.LongestAt)
		return g, err
	}, fmt.Sprintf(`SELECT ServiceName, SpanName, RootCause, CulpritName, if(OwnEvent, BusinessEvent, '') AS Event, Entry,
		count(), countIf(LostMs > 0), countIf(Missed), sum(LostMs) AS Lost, sum(Duration / 1e6) AS Total, max(Duration), argMax(%s, Duration)
		FROM %s FINAL WHERE %s GROUP BY ServiceName, SpanName, RootCause, CulpritName, Event, Entry ORDER BY Lost DESC, Total DESC LIMIT %d`,
		dialect.Nanos, s.layout.table("spans"), condition, store.MaxGroups+1), args...)
}
