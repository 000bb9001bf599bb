package embedded

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	sqlite3 "modernc.org/sqlite/lib"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// read runs queries on one snapshot.
func (s *Store) read(ctx context.Context, do func(*sql.Tx) error) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	file, err := s.use(ctx, func() error {
		tx, err := s.readers.BeginTx(ctx, nil)
		if err == nil {
			err = do(tx)
			_ = tx.Rollback() // it changed nothing
		}
		return err
	})
	if errors.Is(err, errStopScan) {
		return nil
	}
	// A read must quarantine a damaged store too, since writes may never touch the damaged pages.
	// The read is not retried, because do has already gathered some rows. SQLITE_ERROR, as for a
	// missing column, is left for a write to find: here the query may be at fault.
	if isDamage(err) && codeOf(err) != sqlite3.SQLITE_ERROR && !s.options.ReadOnly {
		err = errors.Join(err, s.quarantine(ctx, file, err))
	}
	return s.wrapError(err)
}

// Trace implements store.Store.
func (s *Store) Trace(ctx context.Context, id string, parts store.Parts) (*store.Trace, error) {
	t := &store.Trace{}
	err := s.read(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, `
			WITH RECURSIVE generations (n) AS (
				SELECT min(Generation) FROM traces
				UNION ALL SELECT n + 1 FROM generations WHERE n < (SELECT max(Generation) FROM traces))
			SELECT Data FROM generations CROSS JOIN traces ON Generation = n AND Hash = ? CROSS JOIN blocks ON Id = Block
			WHERE Kind = ? AND ? OR Kind = ? AND ?`,
			[]any{hashOf(id), graphBlock, parts&^store.Events != 0, eventBlock, parts&store.Events != 0},
			func(r *sql.Rows) error {
				var data sql.RawBytes
				if err := r.Scan(&data); err != nil {
					return err
				}
				err := unpack(&t.Batch, data, parts, id)
				if t.Len() > 4*store.MaxRows {
					t.Normalize()
				}
				return err
			})
	})
	t.Normalize()
	return t, err
}

// where returns the FROM and WHERE clauses for a filter. For a business id it repeats the partial
// index's own condition, without which SQLite would not use that index.
func where(f store.SpanFilter) (from string, args []any) {
	condition, args := f.Where(store.Dialect{Instant: "?", Nanos: "Timestamp"})
	if f.Fields.GetBusinessId() != "" {
		return "FROM spans INDEXED BY business WHERE BusinessId != '' AND " + condition, args
	}
	return "FROM spans WHERE " + condition, args
}

// Spans implements store.Store.
func (s *Store) Spans(ctx context.Context, f store.SpanFilter, page store.Page) ([]*pb.Span, error) {
	from, args := where(f)
	return s.spans(ctx, from+" ORDER BY Timestamp DESC, TraceId DESC, SpanId DESC LIMIT ? OFFSET ?", append(args, page.Limit, page.Offset))
}

// Slowest implements store.Store.
func (s *Store) Slowest(ctx context.Context) (*pb.Span, error) {
	found, err := s.spans(ctx, "FROM spans ORDER BY RootCause != '' DESC, Duration DESC LIMIT 1", nil)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// spanKey is the primary key of the index of spans.
type spanKey struct {
	start       int64
	trace, span string
}

// spans returns the spans that a query of the index selects, in its order. It fetches each block
// once, however many of the spans are in it.
func (s *Store) spans(ctx context.Context, from string, args []any) (found []*pb.Span, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		var keys []spanKey
		blocks := map[int64][]int{}
		err := each(ctx, tx, "SELECT Timestamp, TraceId, SpanId, Block "+from, args, func(r *sql.Rows) error {
			var start, block int64
			var trace, span sql.RawBytes
			err := r.Scan(&start, &trace, &span, &block)
			blocks[block] = append(blocks[block], len(keys))
			keys = append(keys, spanKey{start, hex.EncodeToString(trace), hex.EncodeToString(span)})
			return err
		})
		if err != nil || len(keys) == 0 {
			return err
		}
		found = make([]*pb.Span, len(keys))
		for block, wanted := range blocks {
			var data []byte
			if err := tx.QueryRowContext(ctx, "SELECT Data FROM blocks WHERE Id = ?", block).Scan(&data); err != nil {
				return err
			}
			traces := []string{""}
			if len(wanted) <= 16 { // decoding a few traces is cheaper than decoding the whole block
				traces = nil
				for _, n := range wanted {
					traces = append(traces, keys[n].trace)
				}
			}
			var b rows.Batch
			for _, trace := range slices.Compact(traces) {
				if err := unpack(&b, data, store.Spans, trace); err != nil {
					return err
				}
			}
			held := map[spanKey]*pb.Span{}
			for _, s := range slices.Backward(b.Spans) {
				held[spanKey{s.StartTimeUnixNano, s.TraceId, s.SpanId}] = s
			}
			for _, n := range wanted {
				found[n] = held[keys[n]]
				if found[n] == nil {
					return fmt.Errorf("the index is corrupt: span %s is not in its block", keys[n].span)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Events implements store.Store.
func (s *Store) Events(ctx context.Context, f store.EventFilter, page store.Page) ([]*pb.Event, error) {
	var best rows.Batch
	wanted := page.Offset + page.Limit
	err := s.read(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, "SELECT Newest, Data FROM blocks INDEXED BY strays WHERE Kind = 3 AND Newest >= ? AND Oldest < ? ORDER BY Newest DESC",
			[]any{f.From, f.To}, func(r *sql.Rows) error {
				var newest int64
				var data sql.RawBytes
				if err := r.Scan(&newest, &data); err != nil {
					return err
				} else if len(best.Events) == wanted && newest < best.Events[wanted-1].StartTimeUnixNano {
					return errStopScan
				}
				err := unpack(&best, data, store.Events, "")
				list := slices.DeleteFunc(best.Events, func(e *pb.Event) bool { return !f.Matches(e) })
				slices.SortFunc(list, func(a, b *pb.Event) int { return store.CompareEvents(b, a) })
				list = slices.CompactFunc(list, func(a, b *pb.Event) bool { return store.CompareEvents(a, b) == 0 })
				best.Events = list[:min(len(list), wanted)]
				return err
			})
	})
	return best.Events[min(page.Offset, len(best.Events)):], err
}

// Causes implements store.Store.
func (s *Store) Causes(ctx context.Context, f store.SpanFilter, step int64) (totals []store.Total, err error) {
	from, args := where(f)
	err = s.read(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, "SELECT (Timestamp - ?) / ?, RootCause, count(*), total(ImpactMs) "+from+" AND RootCause != '' GROUP BY 1, 2 ORDER BY 1, 4 DESC, 2",
			append([]any{f.From, step}, args...), func(r *sql.Rows) error {
				var t store.Total
				err := r.Scan(&t.Step, &t.RootCause, &t.Spans, &t.ImpactMs)
				totals = append(totals, t)
				return err
			})
	})
	return totals, err
}
