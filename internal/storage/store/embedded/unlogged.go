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

// shrinkUnlogged is the last resort, on a disk with no room for any log. It keeps what it would log in
// memory, so a crash in its midst damages the store. It fails while another process has the store open.
func (s *Store) shrinkUnlogged(ctx context.Context, target int64) error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	s.disconnect()
	ctx = context.WithoutCancel(ctx)
	shrink := func(db *sql.DB) error {
		if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = memory"); err != nil {
			return err
		}
		return change(ctx, db, func(tx *sql.Tx) error { return shrinkOurs(ctx, tx, target, maxStepBytes) })
	}
	err := s.exclusively(ctx, shrink)
	if s.isFull(err) && sizeOf(s.path()+walSuffix) > 0 {
		if err = s.exclusively(ctx, func(db *sql.DB) error { return s.foldWAL(ctx, db) }); err == nil {
			err = s.exclusively(ctx, shrink)
		}
	}
	return err
}

// exclusively gives a function the only connection that any process has. It needs no room for a -shm file.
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

// foldWAL is a checkpoint for a database that can grow only into the room of its log. SQLite's
// own empties the log last. This one holds the log's pages in memory, and empties it first.
func (s *Store) foldWAL(ctx context.Context, db *sql.DB) error {
	file, err := os.OpenFile(s.path(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close() // which drops the connection's lock, so it must be the last step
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
	// In order, so that a write that fails leaves a short file, which is found at once, and none with holes.
	for _, offset := range slices.Sorted(maps.Keys(changed)) {
		if _, err := file.WriteAt(changed[offset], offset); err != nil {
			return err
		}
	}
	return errors.Join(file.Truncate(size), file.Sync())
}
