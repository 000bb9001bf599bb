package embedded

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
)

// shrinkUnlogged is the last resort, on a disk with no room for any log. It keeps its journal in
// memory, so a crash while it runs damages the store. It fails while another process has the store
// open.
func (s *Store) shrinkUnlogged(ctx context.Context, target int64) error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	s.disconnect()
	ctx = context.WithoutCancel(ctx)
	shrink := func(db *sql.DB) error {
		if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = memory"); err != nil {
			return err
		}
		return transact(ctx, db, func(tx *sql.Tx) error { return checkAndShrink(ctx, tx, target, maxStepBytes) })
	}
	err := s.exclusively(ctx, shrink)
	if s.isFull(err) && sizeOf(s.path()+walSuffix) > 0 {
		if err = s.exclusively(ctx, func(db *sql.DB) error { return s.checkpointInMemory(ctx, db) }); err == nil {
			err = s.exclusively(ctx, shrink)
		}
	}
	return err
}

// exclusively calls do with a connection that locks out every other process, and so needs no room
// for a -shm file.
func (s *Store) exclusively(ctx context.Context, do func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", s.address("mode=rw&_pragma=locking_mode(exclusive)&_pragma=temp_store(memory)"))
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := checkVersion(ctx, db, true); err != nil {
		return err
	}
	return do(db)
}

// checkpointInMemory is a checkpoint for a database that can grow only into the room that its log
// takes. SQLite's own checkpoint empties the log last. This holds the log's pages in memory, and
// empties the log first.
func (s *Store) checkpointInMemory(ctx context.Context, db *sql.DB) error {
	file, err := os.OpenFile(s.path(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close() // closing drops SQLite's lock on the file, so it must be the last step
	changed, size := map[int64][]byte{}, int64(0)
	if err := each(ctx, db, "SELECT data FROM sqlite_dbpage ORDER BY pgno", nil, func(r *sql.Rows) error {
		var page []byte
		if err := r.Scan(&page); err != nil {
			return err
		}
		stored := make([]byte, len(page))
		n, err := file.ReadAt(stored, size)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !bytes.Equal(page, stored[:n]) {
			changed[size] = page
		}
		size += int64(len(page))
		return nil
	}); err != nil {
		return err
	}
	if err := os.Truncate(s.path()+walSuffix, 0); err != nil {
		return err
	}
	// Write in order of offset, so that a failure leaves a short file, which checkLength detects,
	// and never a file with holes.
	for _, offset := range slices.Sorted(maps.Keys(changed)) {
		if _, err := file.WriteAt(changed[offset], offset); err != nil {
			return err
		}
	}
	return errors.Join(file.Truncate(size), file.Sync())
}
