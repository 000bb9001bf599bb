package embedded

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"time"
)

const sweepEvery = time.Minute

func readLimits(ctx context.Context, q querier) (l Limits, err error) {
	err = q.QueryRowContext(ctx, "SELECT Bytes, Age FROM limits").Scan(&l.Bytes, &l.Age)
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
	if err := s.Ready(ctx); err != nil {
		return err
	}
	return s.change(ctx, func(tx *sql.Tx) error {
		limits, err := readLimits(ctx, tx)
		if err != nil {
			return err
		}
		cutoff := s.now().Add(-limits.Age).UnixNano()
		if _, err := removeFirst(ctx, tx, func(written, _ int64) bool { return written < cutoff }); err != nil {
			return err
		}
		return makeRoom(ctx, tx, limits.Bytes)
	})
}

// makeRoom removes the first blocks until the file is within a limit.
func makeRoom(ctx context.Context, tx *sql.Tx, limit int64) error {
	for {
		var size, free, page int64
		if err := tx.QueryRowContext(ctx, `SELECT page_count * page_size, freelist_count * page_size, page_size
			FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size, &free, &page); err != nil || size <= limit {
			return err
		}
		if size-free > limit {
			// A sliver at a time would walk a generation of the index for each batch.
			excess := max((size-free-limit)/2, limit/32)
			if removed, err := removeFirst(ctx, tx, func(_, before int64) bool { return before < excess }); err != nil {
				return err
			} else if removed {
				continue
			}
		}
		// It frees a page for each row that is read of it.
		return each(ctx, tx, "PRAGMA incremental_vacuum("+strconv.FormatInt((size-limit+page-1)/page, 10)+")", nil, func(*sql.Rows) error { return nil })
	}
}

var errEnough = errors.New("enough rows were read")

// removeFirst removes blocks from the first on, while goes says so of each: by when it
// was written, and the bytes of those before it.
func removeFirst(ctx context.Context, tx *sql.Tx, goes func(written, before int64) bool) (removed bool, err error) {
	var last, newest, bytes int64
	err = each(ctx, tx, "SELECT Id, Written, Newest, length(Data) FROM blocks ORDER BY Id", nil, func(r *sql.Rows) error {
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
