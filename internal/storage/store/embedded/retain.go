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
			_ = s.expire(ctx) // whatever keeps it from writing shows at the next Write
		}
	}
}

// expire removes the blocks that are past the limits.
func (s *Store) expire(ctx context.Context) error {
	return s.repairing(ctx, func() error {
		s.keepReserve(s.space())
		for more := true; more; {
			step := s.space().step()
			if err := s.change(ctx, func(tx *sql.Tx) error {
				limits, err := readLimits(ctx, tx)
				if err != nil {
					return err
				}
				cutoff := s.now().Add(-limits.Age).UnixNano()
				if more, err = removeFirst(ctx, tx, noBlock, func(written, before int64) bool { return written < cutoff && before < step }); err != nil || more {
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

// pages is the size of a database, of its unused pages, and of one page.
type pages struct{ bytes, freeBytes, pageBytes int64 }

func countPages(ctx context.Context, q querier) (p pages, err error) {
	err = q.QueryRowContext(ctx, `SELECT page_count * page_size, freelist_count * page_size, page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&p.bytes, &p.freeBytes, &p.pageBytes)
	return p, err
}

// noBlock is an id past that of every block.
const noBlock = math.MaxInt64

// trim is makeRoom for a database that may be far over its limit, such as one that was lowered. It shrinks
// the file by four steps at most, and reports whether it did shrink it.
func trim(ctx context.Context, tx *sql.Tx, limit, step, spared int64) (shrunk bool, err error) {
	before, err := countPages(ctx, tx)
	if err != nil || before.bytes <= limit {
		return false, err
	}
	if err := makeRoom(ctx, tx, max(limit, before.bytes-max(4*step, before.pageBytes)), step, spared); err != nil {
		return false, err
	}
	after, err := countPages(ctx, tx)
	return after.bytes < before.bytes, err
}

// makeRoom removes the first blocks, of those before spared, until the file is within a limit.
func makeRoom(ctx context.Context, tx *sql.Tx, limit, step, spared int64) error {
	for {
		p, err := countPages(ctx, tx)
		if err != nil || p.bytes <= limit {
			return err
		}
		if used := p.bytes - p.freeBytes; used > limit {
			// A sliver at a time would walk a generation of the index for each batch. A block's
			// part of the indexes goes with it, and may be three times its size.
			excess := max((used-limit)/4, min(limit/32, step/2), 1)
			if removed, err := removeFirst(ctx, tx, spared, func(_, before int64) bool { return before < excess }); err != nil {
				return err
			} else if removed {
				continue
			}
		}
		// It frees a page for each row that is read of it.
		return each(ctx, tx, "PRAGMA incremental_vacuum("+strconv.FormatInt((p.bytes-limit+p.pageBytes-1)/p.pageBytes, 10)+")", nil, func(*sql.Rows) error { return nil })
	}
}

var errEnough = errors.New("enough rows were read")

// removeFirst removes blocks from the first on, short of spared, while goes says so of each: by
// when it was written, and the bytes of those before it.
func removeFirst(ctx context.Context, tx *sql.Tx, spared int64, goes func(written, before int64) bool) (removed bool, err error) {
	var last, newest, bytes int64
	err = each(ctx, tx, "SELECT Id, Written, Newest, length(Data) FROM blocks WHERE Id < ? ORDER BY Id", []any{spared}, func(r *sql.Rows) error {
		var id, written, at, size int64
		if err := r.Scan(&id, &written, &at, &size); err != nil {
			return err
		} else if !goes(written, bytes) {
			return errEnough
		}
		last, newest, bytes = id, max(newest, at), bytes+size
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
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
