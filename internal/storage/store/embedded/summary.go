package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/store"
)

// maxKinds bounds the memory of Groups when span names contain ids, and so are all different.
const maxKinds = 10 * store.MaxGroups

// Extent implements store.Store.
func (s *Store) Extent(ctx context.Context) (w store.Window, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, "SELECT ifnull((SELECT min(Timestamp) FROM spans), 0), ifnull((SELECT max(Timestamp) FROM spans) + 1, 0)").Scan(&w.From, &w.To)
	})
	return w, err
}

// scanDigests calls visit for each span that a filter chooses. It first calls classify once for
// each matching kind, and passes the result to visit as class.
func (s *Store) scanDigests(ctx context.Context, f store.SpanFilter, classify func(store.GroupKey) int, visit func(class int, span digestSpan)) error {
	window := []any{f.From, f.To}
	query, args := "SELECT Oldest, Data FROM digests INDEXED BY digests_by_time WHERE Newest >= ? AND Oldest < ?", window
	if f.Fields.GetBusinessId() != "" {
		from, given := where(f)
		query, args = "SELECT Oldest, Data FROM digests WHERE Block IN (SELECT Block "+from+")", given
	}
	classes, times, id := map[uint64]int{}, f.Times(), hashOfID(f.Fields.GetBusinessId())
	return s.read(ctx, func(tx *sql.Tx) error {
		if err := each(ctx, tx, "SELECT Id, Names FROM kinds WHERE Newest >= ? AND Oldest < ? ORDER BY Id DESC", window, func(r *sql.Rows) error {
			var kind int64
			var data sql.RawBytes
			names := &pb.Span{Business: &pb.Business{Id: f.Fields.GetBusinessId()}} // kinds have no business id: it is matched for each span below
			if err := r.Scan(&kind, &data); err != nil {
				return err
			} else if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(data, names); err != nil {
				return fmt.Errorf("a kind is corrupt: %w", err)
			} else if f.MatchesNames(names) {
				classes[uint64(kind)] = classify(store.GroupOf(names))
			}
			return nil
		}); err != nil {
			return err
		}
		return each(ctx, tx, query, args, func(r *sql.Rows) error {
			var origin int64
			var data sql.RawBytes
			if err := r.Scan(&origin, &data); err != nil {
				return err
			}
			return readDigest(data, origin, func(span digestSpan) {
				if class, chosen := classes[span.kind]; chosen && (id == 0 || id == span.id) && times(span.start, span.duration) {
					visit(class, span)
				}
			})
		})
	})
}

// Cells implements store.Store.
func (s *Store) Cells(ctx context.Context, f store.SpanFilter, step int64) (cells []store.Cell, err error) {
	type columnKey struct {
		step  int64
		cause int
	}
	var causes []string
	// A column is one time step of one cause. For each duration bucket it holds the cell's index
	// plus one, or 0 for no cell. Spans come roughly in order of time, so each cause's latest
	// column is cached.
	type column struct {
		step  int64
		cells []int32
	}
	var latest []column
	numbers, columns := map[string]int{}, map[columnKey][]int32{}
	err = s.scanDigests(ctx, f, func(kind store.GroupKey) int {
		if _, known := numbers[kind.RootCause]; !known {
			numbers[kind.RootCause], causes = len(causes), append(causes, kind.RootCause)
			latest = append(latest, column{})
		}
		return numbers[kind.RootCause]
	}, func(cause int, span digestSpan) {
		c, at, bound := &latest[cause], columnKey{span.start / step, cause}, store.BoundOf(span.duration)
		if c.cells == nil || c.step != at.step {
			if columns[at] == nil {
				columns[at] = make([]int32, len(store.Bounds))
			}
			*c = column{at.step, columns[at]}
		}
		if c.cells[bound] == 0 {
			cells = append(cells, store.Cell{CellKey: store.CellKey{Step: at.step, Bound: bound, RootCause: causes[cause]}})
			c.cells[bound] = int32(len(cells))
		}
		cell := &cells[c.cells[bound]-1]
		cell.Spans, cell.LostMs = cell.Spans+1, cell.LostMs+span.lostMs
	})
	slices.SortFunc(cells, store.CompareCells)
	return cells, err
}

// Groups implements store.Store. If there are more than maxKinds groups, it ranks only the newest
// maxKinds.
func (s *Store) Groups(ctx context.Context, f store.SpanFilter) (groups []store.Group, err error) {
	index := map[store.GroupKey]int{}
	var overflowed bool
	err = s.scanDigests(ctx, f, func(kind store.GroupKey) int {
		if i, known := index[kind]; known {
			return i
		} else if len(groups) == maxKinds {
			return -1
		}
		index[kind], groups = len(groups), append(groups, store.Group{GroupKey: kind})
		return len(groups) - 1
	}, func(i int, span digestSpan) {
		if i < 0 {
			overflowed = true
			return
		}
		g := &groups[i]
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
	if !overflowed { // after an overflow the empty groups stay, so that the length shows it
		groups = slices.DeleteFunc(groups, func(g store.Group) bool { return g.Spans == 0 })
	}
	slices.SortFunc(groups, func(a, b store.Group) int {
		return cmp.Or(cmp.Compare(b.LostMs, a.LostMs), cmp.Compare(b.TotalMs, a.TotalMs))
	})
	return groups[:min(len(groups), store.MaxGroups+1)], err
}
