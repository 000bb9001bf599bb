package clickhouse

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/storage/rows"
)

// maxInsertDays is half of the partitions (days) that a server accepts in one insert by default.
const maxInsertDays = 50

// cachedRows is how many rows are converted at a time: few enough to stay in the CPU's cache while
// each column is taken from them.
const cachedRows = 512

// Write implements store.Store. Spans are written last, so that a span that a search finds already
// has its edges and events.
func (s *Store) Write(ctx context.Context, b *rows.Batch) error {
	b.Expire(time.Now(), s.layout.maxAge)
	return s.do(ctx, func() error {
		if err := piecesTable.write(ctx, s, b, b.Pieces); err != nil {
			return err
		} else if err := eventsTable.write(ctx, s, b, b.Events); err != nil {
			return err
		} else if err := edgesTable.write(ctx, s, b, b.Edges); err != nil {
			return err
		} else if err := tracesTable.write(ctx, s, b, b.Spans); err != nil {
			return err
		}
		return spansTable.write(ctx, s, b, b.Spans)
	})
}

func (t table[R]) write(ctx context.Context, s *Store, b *rows.Batch, list []R) error {
	for _, part := range byDays(list) {
		if err := rows.Sift(ctx, b, part, isRowError, func(part []R) error { return t.insert(ctx, s, part) }); err != nil {
			return fmt.Errorf("writing %s: %w", t.name, err)
		}
	}
	return nil
}

// byDays cuts rows into inserts that each touch few enough partitions.
func byDays[R rows.Row](list []R) [][]R {
	const period = int64(maxInsertDays * 24 * time.Hour)
	parts := map[int64][]R{}
	for _, r := range list {
		parts[r.GetStartTimeUnixNano()/period] = append(parts[r.GetStartTimeUnixNano()/period], r)
	}
	return slices.Collect(maps.Values(parts))
}

func (t table[R]) names() string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.name
	}
	return strings.Join(names, ", ")
}

func (t table[R]) insert(ctx context.Context, s *Store, list []R) error {
	batch, err := s.conn.PrepareBatch(ctx, "INSERT INTO "+s.layout.table(t.name)+" ("+t.names()+")")
	if err != nil {
		return err
	}
	defer batch.Close()
	for some := range slices.Chunk(list, cachedRows) {
		for i, c := range t.columns {
			if err := batch.Column(i).Append(c.values(some)); err != nil {
				return fmt.Errorf("column %s: %w", c.name, err)
			}
		}
	}
	return batch.Send()
}
