package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

const sweepEvery = time.Minute

func readLimits(ctx context.Context, q querier) (l Limits, err error) {
	err = q.QueryRowContext(ctx, "SELECT Bytes, Age FROM limits").Scan(&l.Bytes, &l.Age)
	if errors.Is(err, sql.ErrNoRows) {
		return l, fmt.Errorf("%w: its limits are gone", errDamaged)
	}
	return l, err
}

func (s *Store) sweep(ctx context.Context) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = s.expire(ctx) // the next Write reports any lasting error
		}
	}
}

// expire removes the blocks that are past the limits.
func (s *Store) expire(ctx context.Context) error {
	return s.useAndRepair(ctx, func() error {
		s.keepReserve(s.space())
		for more := true; more; {
			step := s.space().step()
			if err := s.transact(ctx, func(tx *sql.Tx) error {
				limits, err := readLimits(ctx, tx)
				if err != nil {
					return err
				}
				cutoff := s.now().Add(-limits.Age).UnixNano()
				more, err = removeFirst(ctx, tx, noBlock, func(written, before int64) bool { return written < cutoff && before < step })
				if err != nil || more {
					return err
				}
				more, err = trim(ctx, tx, limits.Bytes, step, noBlock)
				return err
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

// pages holds the bytes of a database, of its unused pages, and of one page.
type pages struct{ bytes, freeBytes, pageBytes int64 }

func countPages(ctx context.Context, q querier) (p pages, err error) {
	err = q.QueryRowContext(ctx, `SELECT page_count * page_size, freelist_count * page_size, page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&p.bytes, &p.freeBytes, &p.pageBytes)
	return p, err
}

// noBlock is an id past that of every block.
const noBlock = math.MaxInt64

// trim is like makeRoom, for a database that may be far over its limit, as after the limit was
// lowered. It shrinks the file by at most 4*step bytes, and reports whether the file shrank.
func trim(ctx context.Context, tx *sql.Tx, limit, step, keepFrom int64) (shrunk bool, err error) {
	before, err := countPages(ctx, tx)
	if err != nil || before.bytes <= limit {
		return false, err
	}
	if err := makeRoom(ctx, tx, max(limit, before.bytes-max(4*step, before.pageBytes)), step, keepFrom); err != nil {
		return false, err
	}
	after, err := countPages(ctx, tx)
	return after.bytes < before.bytes, err
}

// makeRoom removes the oldest blocks until the file is within limit bytes. It keeps every block
// from the id keepFrom on.
func makeRoom(ctx context.Context, tx *sql.Tx, limit, step, keepFrom int64) error {
	for {
		p, err := countPages(ctx, tx)
		if err != nil || p.bytes <= limit {
			return err
		}
		if used := p.bytes - p.freeBytes; used > limit {
			// Remove more than the bare excess, or every batch would pay for a scan of a generation
			// of the trace index. Divide by four because a block's index entries go with it, and
			// may be three times its size.
			excess := max((used-limit)/4, min(limit/32, step/2), 1)
			if removed, err := removeFirst(ctx, tx, keepFrom, func(_, before int64) bool { return before < excess }); err != nil {
				return err
			} else if removed {
				continue
			}
		}
		// The pragma frees one page for each row that is read from it.
		return each(ctx, tx, "PRAGMA incremental_vacuum("+strconv.FormatInt((p.bytes-limit+p.pageBytes-1)/p.pageBytes, 10)+")", nil, func(*sql.Rows) error { return nil })
	}
}

var errStopScan = errors.New("enough rows were read")

// removeFirst removes blocks in the order written, up to but excluding the id keepFrom, for as long
// as shouldRemove is true. That gets the time when a block was written, and the total bytes of the
// blocks before it.
func removeFirst(ctx context.Context, tx *sql.Tx, keepFrom int64, shouldRemove func(written, before int64) bool) (removed bool, err error) {
	var last, newest, bytes int64
	err = each(ctx, tx, "SELECT Id, Written, Newest, length(Data) FROM blocks WHERE Id < ? ORDER BY Id", []any{keepFrom}, func(r *sql.Rows) error {
		var id, written, at, size int64
		if err := r.Scan(&id, &written, &at, &size); err != nil {
			return err
		} else if !shouldRemove(written, bytes) {
			return errStopScan
		}
		last, newest, bytes = id, max(newest, at), bytes+size
		return nil
	})
	if err != nil && !errors.Is(err, errStopScan) {
		return false, err
	} else if last == 0 {
		return false, nil
	}
	_, err = tx.ExecContext(ctx, `
		DELETE FROM spans WHERE Timestamp <= ?2 AND Block <= ?1;
		DELETE FROM traces WHERE Generation <= ?3 AND Block <= ?1;
		DELETE FROM digests WHERE Block <= ?1;
		DELETE FROM kinds WHERE Block <= ?1;
		DELETE FROM pieces WHERE Block <= ?1;
		DELETE FROM blocks WHERE Id <= ?1`, last, newest, last/generationBlocks)
	return true, err
}
