package embedded

import (
	"context"
	"database/sql"
	"errors"
	"os"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
	sqlite3 "modernc.org/sqlite/lib"
)

// To delete rows, SQLite needs room for its log. So the database stops growing a margin short of
// what its disk can give it. Up to half of the margin is for the log, and a quarter is held by the
// reserve file, which is given up when others have filled the disk. The rest stays free.
//
// The store reuses its own pages on a disk that others fill, and shrinks only when a write fails.
// If it always kept the margin free, a runaway writer would take all of its rows.
const (
	reserveSuffix = "-reserve"

	maxMarginBytes  = 128 << 20
	maxReserveBytes = 8 << 20
	maxStepBytes    = 4 << 20
	// lowSpaceBytes is the free space under which a disk may be full by the next sweep.
	lowSpaceBytes = 2 << 30
)

// space holds the bytes of each of the store's files, and the free bytes of its file system.
type space struct{ database, wal, reserve, free int64 }

func (s *Store) reservePath() string { return s.path() + reserveSuffix }

func (s *Store) space() space {
	p := space{sizeOf(s.path()), sizeOf(s.path() + walSuffix), sizeOf(s.reservePath()), 1 << 60}
	var stat unix.Statfs_t
	if unix.Statfs(s.options.Directory, &stat) == nil && stat.Blocks > 0 { // some file systems have no size
		p.free = int64(min(float64(p.free), float64(stat.Bavail)*float64(stat.Bsize)))
	}
	return p
}

func (p space) room() int64   { return p.database + p.wal + p.reserve + p.free }
func (p space) margin() int64 { return min(p.room()/2, 8<<20+p.room()/8, maxMarginBytes) }
func (p space) isLow() bool   { return p.free < lowSpaceBytes }

// maxDatabaseBytes is the largest database that leaves the margin.
func (p space) maxDatabaseBytes() int64 { return p.room() - p.margin() }

// step is roughly how many bytes one transaction may add or remove, for its log to fit on the disk.
func (p space) step() int64 { return max(1, min(p.margin()/8, (p.wal+p.free)/4, maxStepBytes)) }

// keepReserve creates the reserve file if the disk is low on space but still has room for it.
func (s *Store) keepReserve(p space) {
	size := min(p.margin()/4, maxReserveBytes)
	if !p.isLow() || p.reserve > size/2 || p.free < 2*size {
		return
	}
	file, err := os.OpenFile(s.reservePath(), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err == nil {
		_ = unix.Fallocate(int(file.Fd()), 0, 0, size) // if this fails, shrinkUnlogged is the fallback
		_ = file.Close()
	}
}

// isFull reports whether a lack of space caused an error. SQLite returns SQLITE_FULL only for a
// write to the database or its log, so other I/O errors are judged by the free space.
func (s *Store) isFull(err error) bool {
	switch codeOf(err) & 0xff {
	case sqlite3.SQLITE_FULL:
		return true
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN:
		return s.space().free < 64<<10
	}
	return errors.Is(err, unix.ENOSPC)
}

// checkpoint moves the log's pages into the database, so that the next transaction reuses the log's room.
func (s *Store) checkpoint(ctx context.Context) error {
	_, err := s.writer.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)")
	return err
}

// freeSpace deletes the reserve file, and then the oldest rows until the database leaves its
// margin.
func (s *Store) freeSpace(ctx context.Context, cause error) error {
	s.rateLimited.Warn("The store's disk is full, so its oldest rows make room", zap.Error(s.wrapError(cause)))
	_ = os.Remove(s.reservePath()) // there may be none
	target := s.space().maxDatabaseBytes()
	err := s.shrink(ctx, target)
	if s.isFull(err) {
		if err = s.shrinkUnlogged(ctx, max(target, s.space().database-maxStepBytes)); err == nil {
			err = s.shrink(ctx, target)
		}
	}
	return err
}

// shrink brings the database down to a size, in steps whose logs fit the disk.
func (s *Store) shrink(ctx context.Context, target int64) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	for last := int64(-1); ; {
		// The database may have no room for the log's pages until some have been removed.
		if err := s.checkpoint(ctx); err != nil && !s.isFull(err) {
			return err
		}
		now, err := countPages(ctx, s.writer)
		if err != nil || now.bytes <= target || now.bytes == last {
			return err
		}
		last = now.bytes
		step := max(s.space().step(), now.pageBytes)
		if err := transact(ctx, s.writer, func(tx *sql.Tx) error { return checkAndShrink(ctx, tx, max(target, last-step), step) }); err != nil {
			return err
		}
	}
}

// checkAndShrink checks the format and then calls makeRoom. On a full disk, set-up may have failed
// before it checked the format.
func checkAndShrink(ctx context.Context, tx *sql.Tx, target, step int64) error {
	if version, err := checkVersion(ctx, tx, true); err != nil || version == 0 {
		return err
	}
	return makeRoom(ctx, tx, target, step, noBlock)
}
