// Package embedded is the store that lives in one directory, on SQLite.
//
// SQLite lets other processes read and write while a collector has the file open, and it treats a
// full disk as an ordinary error, where an LSM engine treats it as fatal. A row for each event
// would be slow and large, though. So rows are packed into compressed blocks, and SQLite holds the
// blocks and narrow indexes: of traces, of spans, and a digest of each block.
//
// "The log" in this package is SQLite's write-ahead log (WAL).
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

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/underspan/underspan/internal/base/ratelog"
	"github.com/underspan/underspan/internal/storage/store"
)

// File is the database's name in its directory.
const File = "evidence.db"

// Limits bound a store's size and the age of its rows. Rows are removed in the order written.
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
	// KeepLimits applies Limits only to a new store: an existing store keeps its own.
	KeepLimits bool
	// ReadOnly changes no rows, makes no store, and moves no file.
	ReadOnly bool
	// Logger gets the reports of a damaged store and of a full disk. If nil, they go to standard
	// error.
	Logger *zap.Logger
}

// Store implements store.Store.
type Store struct {
	options Options
	gate    *store.Gate
	// SQLite has one writer, and readers never wait for it.
	writer, readers *sql.DB
	now             func() time.Time
	rateLimited     *zap.Logger
	warnSmallDisk   sync.Once
	// inUse is read-locked around each use of a connection, and locked to close them all.
	inUse sync.RWMutex
	// file identifies the database file that the connections have open.
	file     atomic.Pointer[fs.FileInfo]
	quit     context.CancelFunc
	sweeping sync.WaitGroup
}

const (
	maxReaders = 4
	// walBytes is the size to which SQLite truncates its log after a checkpoint.
	walBytes = 8 << 20
	// maxRepairs bounds the repairs in one call. Several may be needed: after room is made on a
	// full disk, the store may turn out to be damaged.
	maxRepairs = 3
)

// New returns a store. Unless it is read-only, it removes what is too old until it is closed.
func New(options Options) (*Store, error) {
	directory, err := filepath.Abs(options.Directory)
	if err != nil {
		return nil, err
	}
	options.Directory = directory
	if options.Logger == nil {
		options.Logger = zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message"}), zapcore.Lock(os.Stderr), zap.WarnLevel))
	}
	s := &Store{options: options, now: time.Now, rateLimited: ratelog.Logger(options.Logger)}
	s.gate = store.NewGate(s.setUp)
	if s.readers, err = sql.Open("sqlite", s.address("mode=ro")); err != nil {
		return nil, err
	}
	s.readers.SetMaxOpenConns(maxReaders)
	if s.writer, err = sql.Open("sqlite", s.address("mode=rw&_auto_vacuum=incremental&_journal_mode=wal&_synchronous=full&_txlock=immediate"+
		fmt.Sprintf("&_pragma=journal_size_limit(%d)&_pragma=cache_size(-8192)&_pragma=temp_store(memory)", walBytes))); err != nil {
		return nil, errors.Join(err, s.readers.Close())
	}
	s.writer.SetMaxOpenConns(1)
	ctx, quit := context.WithCancel(context.Background())
	s.quit = quit
	if !options.ReadOnly {
		s.sweeping.Go(func() { s.sweep(ctx) })
	}
	return s, nil
}

// Ready implements store.Store.
func (s *Store) Ready(ctx context.Context) error {
	return s.wrapError(s.useAndRepair(ctx, func() error { return nil }))
}

func (s *Store) path() string { return filepath.Join(s.options.Directory, File) }

func (s *Store) address(query string) string {
	return (&url.URL{Scheme: "file", Path: s.path(), RawQuery: "_busy_timeout=3000&" + query}).String()
}

// useAndRepair calls use, and retries after each repair: it quarantines a damaged store, and
// removes the oldest rows on a full disk.
func (s *Store) useAndRepair(ctx context.Context, do func() error) error {
	for repairs := 0; ; repairs++ {
		file, err := s.use(ctx, do)
		if err == nil || s.options.ReadOnly || repairs == maxRepairs {
			return err
		}
		if s.isFull(err) {
			failure := s.freeSpace(ctx, err)
			if failure == nil {
				continue
			} else if !isDamage(failure) {
				return fmt.Errorf("%w, and no room could be made: %w", err, failure)
			}
			err = failure
		}
		if !isDamage(err) {
			return err
		} else if failure := s.quarantine(ctx, file, err); failure != nil {
			return fmt.Errorf("%w, and it could not be set aside: %w", err, failure)
		}
	}
}

// use sets the store up if need be, and calls do while the connections are held open. It returns
// the database file that they had open.
func (s *Store) use(ctx context.Context, do func() error) (fs.FileInfo, error) {
	// Reconnect if the file was moved or removed: SQLite would go on writing to it.
	if opened := s.file.Load(); opened != nil && !s.isCurrent(*opened) {
		s.inUse.Lock()
		if s.file.Load() == opened {
			s.disconnect()
		}
		s.inUse.Unlock()
	}
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	file, _ := os.Stat(s.path()) // nil before there is a store
	if opened := s.file.Load(); opened != nil {
		file = *opened // another process may just have replaced the file at the path
	}
	err := s.checkTruncated()
	if err == nil {
		err = s.gate.Ready(ctx)
	}
	if err == nil {
		err = do()
	}
	return file, err
}

func (s *Store) isCurrent(file fs.FileInfo) bool {
	now, err := os.Stat(s.path())
	return err == nil && os.SameFile(file, now)
}

// disconnect closes every connection, and has the next use set the store up. The caller has locked inUse.
func (s *Store) disconnect() {
	for _, pool := range []*sql.DB{s.readers, s.writer} {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(maxReaders)
	}
	s.file.Store(nil)
	s.gate.Reset()
}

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
	// Create the file here, because SQLite gives its other files the same mode. An existing file is
	// never opened: closing the descriptor would drop this whole process's locks on it.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := s.checkWAL(); err != nil {
		return err
	}
	// Check on a read-only connection first. A writer that fails to connect checkpoints the log
	// into the damaged file, and deletes the log.
	if err := s.inspect(ctx); isDamage(err) || errors.Is(err, store.ErrFormat) {
		return err
	}
	s.keepReserve(s.space())
	return s.transact(ctx, func(tx *sql.Tx) error { return migrate(ctx, tx, s.options) })
}

// transact runs do in a write transaction, and then checkpoints if the log is large or the disk is
// nearly full.
func (s *Store) transact(ctx context.Context, do func(*sql.Tx) error) error {
	err := transact(ctx, s.writer, func(tx *sql.Tx) error {
		if err := s.checkLength(ctx, tx); err != nil {
			return err
		}
		return do(tx)
	})
	if p := s.space(); err == nil && (p.isLow() || p.wal > 2*walBytes) {
		// The transaction is committed even if the checkpoint finds no room, so only damage is an
		// error. SQLite's automatic checkpoints do not report damage.
		if err := s.checkpoint(ctx); isDamage(err) {
			return err
		}
	}
	return err
}

func transact(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // after a full disk, SQLite has already rolled back
		return err
	}
	return tx.Commit()
}

func (s *Store) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the store in %s: %w", s.options.Directory, err)
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.quit()
	s.sweeping.Wait()
	return s.wrapError(errors.Join(s.readers.Close(), s.writer.Close())) // the last connection to close checkpoints the log
}
