package embedded

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/underspan/underspan/internal/storage/store"
)

// The suffixes of SQLite's files beside the database.
const walSuffix, shmSuffix, journalSuffix = "-wal", "-shm", "-journal"

const (
	minPageBytes   = 512
	walHeaderBytes = 32
)

var errDamaged = errors.New(File + " is damaged")

// codeOf returns SQLite's extended result code, whose low byte is the primary code, or 0 if err is
// not from SQLite.
func codeOf(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

// isDamage reports whether the content of the files caused an error, so that no retry can succeed.
func isDamage(err error) bool {
	switch code := codeOf(err); code & 0xff {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return true
	case sqlite3.SQLITE_IOERR:
		return code == sqlite3.SQLITE_IOERR_SHORT_READ // the WAL was truncated while in use
	case sqlite3.SQLITE_ERROR: // these have no code of their own
		return slices.ContainsFunc([]string{"unsupported file format", "no such table", "no such column"}, func(text string) bool {
			return strings.Contains(err.Error(), text)
		})
	}
	return errors.Is(err, errDamaged)
}

// sizeOf returns 0 for a file that is not there.
func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// checkTruncated fails if the database was truncated to less than a page. SQLite would take it for a new
// database, and delete its WAL.
func (s *Store) checkTruncated() error {
	wal := sizeOf(s.path() + walSuffix) // read first, since a new database has a page before it has a WAL
	if info, err := os.Stat(s.path()); err == nil && info.Mode().IsRegular() && info.Size() < minPageBytes && info.Size()+wal > 0 {
		return fmt.Errorf("%w: it was cut to %d bytes", errDamaged, info.Size())
	}
	return nil
}

// checkLength fails if the database lacks more of its pages than its WAL can hold. SQLite would
// read zeros for them. The transaction keeps other processes from emptying the WAL meanwhile.
func (s *Store) checkLength(ctx context.Context, tx *sql.Tx) error {
	pages, err := countPages(ctx, tx)
	if err != nil {
		return err
	}
	wal := sizeOf(s.path() + walSuffix)
	if info, err := os.Stat(s.path()); err == nil && info.Size()+wal < pages.bytes {
		return fmt.Errorf("%w: it was cut from %d bytes to %d", errDamaged, pages.bytes, info.Size())
	}
	return nil
}

// inspect checks the format and the length, on a connection that can change nothing.
func (s *Store) inspect(ctx context.Context) error {
	tx, err := s.readers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it changed nothing
	if _, err := checkVersion(ctx, tx, true); err != nil {
		return err
	}
	return s.checkLength(ctx, tx)
}

// checkWAL fails if the WAL has no valid header. SQLite would ignore the rows in it, and write over
// them. A header of zeros is accepted: a loss of power leaves that in a WAL that had no commit yet.
func (s *Store) checkWAL() error {
	file, err := os.Open(s.path() + walSuffix) // safe: close drops this process's locks on a file, but SQLite has none on the WAL
	if err != nil {
		return nil //nolint:nilerr // SQLite reports a log that it cannot open
	}
	defer file.Close()
	header := make([]byte, walHeaderBytes)
	n, _ := io.ReadFull(file, header)
	if bytes.Count(header, []byte{0}) == len(header) || n == len(header) && bytes.HasPrefix(header, []byte{0x37, 0x7f, 0x06}) {
		return nil
	}
	return fmt.Errorf("%w: its log has no valid header", errDamaged)
}

// quarantine moves a damaged database, with SQLite's other files, into a new directory beside it,
// unless another process or goroutine has done so. The next use makes a new store.
func (s *Store) quarantine(ctx context.Context, damaged fs.FileInfo, cause error) error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	directory, err := os.Open(s.options.Directory)
	if err != nil {
		return err
	}
	defer directory.Close()
	if err := unix.Flock(int(directory.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return fmt.Errorf("locking the directory: %w", err)
	}
	if !s.isCurrent(damaged) {
		return nil
	}
	// A later release may have migrated the store while it was open here.
	if codeOf(cause) != 0 && s.checkTruncated() == nil {
		if _, err := checkVersion(context.WithoutCancel(ctx), s.readers, true); errors.Is(err, store.ErrFormat) {
			return err
		}
	}
	aside, err := os.MkdirTemp(s.options.Directory, "damaged-"+s.now().UTC().Format("20060102T150405Z")+"-")
	if err != nil {
		return err
	}
	// The database moves last. If a crash here left the WAL behind alone, a new database would
	// delete it.
	for _, name := range []string{File + walSuffix, File + shmSuffix, File + journalSuffix, File} {
		if err := os.Rename(filepath.Join(s.options.Directory, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(aside) // only if it is empty
			return err
		}
	}
	// Disconnect only after the move: closing the database at its own path would checkpoint the WAL
	// into it.
	s.disconnect()
	s.options.Logger.Error("The store was damaged, so it is set aside and a new one takes its place; delete the old one when you no longer want it",
		zap.String("moved_to", aside), zap.NamedError("damage", cause))
	return nil
}
