// Package embedded is the store that lives in one directory, on SQLite.
//
// SQLite lets other processes read and write while a collector has the file open, and
// a full disk is an error to it, which an LSM engine takes for fatal. A row for each
// event would be slow and large, though. So rows are packed into compressed blocks,
// and SQLite holds the blocks and narrow indexes: of traces, of spans, and a digest of each block.
package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/underspan/underspan/internal/store"
)

// File is the database's name in its directory.
const File = "evidence.db"

// Limits bound a store. What was written first goes first.
type Limits struct {
	Bytes int64
	Age   time.Duration
}

// DefaultLimits suit one node.
var DefaultLimits = Limits{Bytes: 1 << 30, Age: 7 * 24 * time.Hour}

// Options describe a store.
type Options struct {
	Directory string
	Limits    Limits
	// KeepLimits leaves an existing store the limits that it has.
	KeepLimits bool
	// ReadOnly changes no rows, and makes no store.
	ReadOnly bool
}

// Store implements store.Store.
type Store struct {
	options Options
	gate    *store.Gate
	// SQLite has one writer, and readers never wait for it.
	writer, readers *sql.DB
	now             func() time.Time
	// file is the one that the connections have open.
	file     atomic.Pointer[fs.FileInfo]
	quit     context.CancelFunc
	sweeping sync.WaitGroup
}

const mostReaders = 4

// New returns a store. Unless it is read-only, it removes what is too old until it is closed.
func New(options Options) (*Store, error) {
	directory, err := filepath.Abs(options.Directory)
	if err != nil {
		return nil, err
	}
	options.Directory = directory
	s := &Store{options: options, now: time.Now}
	s.gate = store.NewGate(s.setUp)
	address := func(query string) string {
		return (&url.URL{Scheme: "file", Path: s.path(), RawQuery: "_busy_timeout=3000&" + query}).String()
	}
	if s.readers, err = sql.Open("sqlite", address("mode=ro")); err != nil {
		return nil, err
	}
	s.readers.SetMaxOpenConns(mostReaders)
	if s.writer, err = sql.Open("sqlite", address("mode=rw&_auto_vacuum=incremental&_journal_mode=wal&_synchronous=full&_txlock=immediate"+
		"&_pragma=journal_size_limit(8388608)&_pragma=cache_size(-8192)")); err != nil {
		return nil, errors.Join(err, s.readers.Close())
	}
	s.writer.SetMaxOpenConns(1)
	ctx, quit := context.WithCancel(context.Background())
	if s.quit = quit; !options.ReadOnly {
		s.sweeping.Go(func() { s.sweep(ctx) })
	}
	return s, nil
}

// Ready implements store.Store.
func (s *Store) Ready(ctx context.Context) error {
	// SQLite would write on, into a file that has been removed.
	if opened := s.file.Load(); opened != nil {
		if now, err := os.Stat(s.path()); (err != nil || !os.SameFile(*opened, now)) && s.file.CompareAndSwap(opened, nil) {
			for _, pool := range []*sql.DB{s.readers, s.writer} {
				pool.SetMaxIdleConns(0)
				pool.SetMaxIdleConns(mostReaders)
			}
			s.gate.Shut()
		}
	}
	return s.named(s.gate.Ready(ctx))
}

func (s *Store) path() string { return filepath.Join(s.options.Directory, File) }

func (s *Store) setUp(ctx context.Context) error {
	path := s.path()
	defer func() {
		if info, err := os.Stat(path); err == nil {
			s.file.Store(&info)
		}
	}()
	if s.options.ReadOnly {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no %s: give the directory of `run --store` or of the store extension", File)
		} else if err != nil {
			return err
		}
		_, err := checkVersion(ctx, s.readers, false)
		return err
	}
	if err := os.MkdirAll(s.options.Directory, 0o700); err != nil {
		return err
	}
	// SQLite gives its other files this one's mode. Closing a descriptor would drop the
	// locks of this whole process, so a file that is there is never opened.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.change(ctx, func(tx *sql.Tx) error { return migrate(ctx, tx, s.options) })
}

// change runs a transaction.
func (s *Store) change(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // after a full disk, SQLite has done so itself
		return err
	}
	return tx.Commit()
}

func (s *Store) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the store in %s: %w", s.options.Directory, err)
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.quit()
	s.sweeping.Wait()
	return s.named(errors.Join(s.readers.Close(), s.writer.Close())) // the last to close folds the log in
}
