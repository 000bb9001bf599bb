package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/underspan/underspan/internal/store"
)

// Extent implements store.Store.
func (s *Store) Extent(ctx context.Context) (w store.Window, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, "SELECT ifnull((SELECT min(Timestamp) FROM spans), 0), ifnull((SELECT max(Timestamp) FROM spans) + 1, 0)").Scan(&w.From, &w.To)
	})
	return w, err
}

func (s *Store) digested(ctx context.Context, f store.SpanFilter, visit func(*kind, fact)) error {
	query, args := "SELECT Oldest, Data FROM digests INDEXED BY digests_by_time WHERE Newest >= ? AND Oldest < ?", []any{f.From, f.To}
	if f.Fields.GetBusinessId() != "" {
		from, given := where(f)
		query, args = "SELECT Oldest, Data FROM digests WHERE Block IN (SELECT Block "+from+")", given
	}
	reader := newDigestReader(f)
	return s.read(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, query, args, func(r *sql.Rows) error {
			var origin int64
			var data sql.RawBytes
			if err := r.Scan(&origin, &data); err != nil {
				return err
			}
			return reader.read(origin, data, visit)
		})
	})
}

// Cells implements store.Store.
func (s *Store) Cells(ctx context.Context, f store.SpanFilter, step int64) (cells []store.Cell, err error) {
	index := map[store.CellKey]int{}
	err = s.digested(ctx, f, func(k *kind, span fact) {
		key := store.CellKey{Step: span.start / step, Bound: store.BoundOf(span.duration), RootCause: k.RootCause}
		i, known := index[key]
		if !known {
			i, index[key], cells = len(cells), len(cells), append(cells, store.Cell{CellKey: key})
		}
		cells[i].Spans++
		cells[i].LostMs += span.lostMs
	})
	slices.SortFunc(cells, store.CompareCells)
	return cells, err
}

// Groups implements store.Store. Past mostKinds, it gives the costliest of those that it met first.
func (s *Store) Groups(ctx context.Context, f store.SpanFilter) (groups []store.Group, err error) {
	index := map[store.GroupKey]*store.Group{}
	err = s.digested(ctx, f, func(k *kind, span fact) {
		if k.group == nil {
			if k.group = index[k.GroupKey]; k.group == nil {
				if k.group = (&store.Group{GroupKey: k.GroupKey}); len(index) < mostKinds {
					index[k.GroupKey] = k.group
				}
			}
		}
		g := k.group
		g.Spans, g.LostMs, g.TotalMs = g.Spans+1, g.LostMs+span.lostMs, g.TotalMs+float64(span.duration)/1e6
		if span.lostMs > 0 {
			g.Slowed++
		}
		if span.missed {
			g.Missed++
		}
		if span.duration >= g.Longest {
			g.Longest, g.LongestAt = span.duration, span.start
		}
	})
	for _, g := range index {
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b store.Group) int {
		return cmp.Or(cmp.Compare(b.LostMs, a.LostMs), cmp.Compare(b.TotalMs, a.TotalMs))
	})
	return groups[:min(len(groups), store.MaxGroups+1)], err
}
