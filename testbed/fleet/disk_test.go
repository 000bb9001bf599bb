package fleet

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/embedded"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// smallDisk mounts a new ext4 or tmpfs, and returns its directory.
func smallDisk(t *testing.T, kind string, bytes int64) string {
	harness.Need(t)
	dir, source := t.TempDir(), []string{"-o", fmt.Sprint("size=", bytes), "tmpfs"}
	if kind == "ext4" {
		disk, err := fault.NewDisk(bytes)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, disk.Close()) })
		output(t, "mkfs.ext4", "-q", "-m", "0", disk.Path)
		source = []string{disk.Path}
	}
	output(t, append(append([]string{"mount", "--no-mtab", "-t", kind}, source...), dir)...)
	t.Cleanup(func() { output(t, "umount", "--no-mtab", "--lazy", dir) })
	return dir
}

func freeBytes(t *testing.T, dir string) int64 {
	var stat syscall.Statfs_t
	require.NoError(t, syscall.Statfs(dir, &stat))
	return int64(stat.Bavail) * stat.Bsize
}

// fillUp takes what is left of a disk, as another program might.
func fillUp(t *testing.T, dir string) {
	ballast, err := os.CreateTemp(dir, "ballast")
	require.NoError(t, err)
	defer ballast.Close()
	for err == nil {
		_, err = ballast.Write(make([]byte, 1024))
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

// diskWriter writes numbered requests to a store with the default limits.
type diskWriter struct {
	t       *testing.T
	store   *embedded.Store
	written int
}

func (w *diskWriter) open(dir string) {
	s, err := embedded.New(embedded.Options{Directory: dir, Limits: embedded.DefaultLimits, Logger: zap.NewNop()})
	require.NoError(w.t, err)
	w.t.Cleanup(func() { assert.NoError(w.t, s.Close()) })
	w.store = s
}

func (w *diskWriter) holds(n int) bool {
	trace, err := w.store.Trace(w.t.Context(), st.TraceID(n).String(), store.Spans)
	require.NoError(w.t, err)
	return trace.Len() > 0
}

// write checks that a batch is taken at the first try, and can be read.
func (w *diskWriter) write() {
	w.t.Helper()
	const requests = 500
	require.NoError(w.t, w.store.Write(w.t.Context(), usual(w.written, w.written+requests, time.Now()).Batch()))
	w.written += requests
	require.True(w.t, w.holds(w.written-requests) && w.holds(w.written-1), "after %d requests", w.written)
}

func TestOldRowsMakeRoomOnASmallDisk(t *testing.T) {
	t.Parallel()
	for kind, size := range map[string]int64{"ext4": 6 << 20, "tmpfs": 4 << 20} {
		t.Run(kind, func(t *testing.T) {
			dir, w := smallDisk(t, kind, size), &diskWriter{t: t}
			room := freeBytes(t, dir)
			w.open(dir)
			for after := 0; after < 5; {
				w.write()
				require.Greater(t, freeBytes(t, dir), room/16, "the store took nearly all of the disk")
				if !w.holds(0) {
					after++
				}
			}
			held := spansIn(t, w.store)
			assert.Greater(t, held, 2000)

			// Another program takes whatever is free, again and again.
			for range 6 {
				fillUp(t, dir)
				w.write()
			}
			assert.Greater(t, spansIn(t, w.store), held/4, "far more went than had to")

			// The disk fills while no collector runs, and the store has no reserve.
			require.NoError(t, w.store.Close())
			require.NoError(t, os.RemoveAll(filepath.Join(dir, embedded.File+"-reserve")))
			fillUp(t, dir)
			w.open(dir)
			w.write()
			checkIntegrity(t, dir)
		})
	}
}

// The first release left its store so: the log has the latest rows, and the database has no room to take them.
func TestAStoreWhoseLogFilledTheDiskGoesOn(t *testing.T) {
	t.Parallel()
	dir, before, w := smallDisk(t, "ext4", 8<<20), t.TempDir(), &diskWriter{t: t}
	w.open(before)
	w.write()
	db, err := sql.Open("sqlite", filepath.Join(before, embedded.File))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec("BEGIN; SELECT count(*) FROM spans") // a reader keeps later rows in the log
	require.NoError(t, err)
	for range 6 {
		w.write()
	}
	output(t, "cp", filepath.Join(before, embedded.File), filepath.Join(before, embedded.File+"-wal"), dir)
	fillUp(t, dir)

	last := w.written - 1
	w.open(dir)
	w.write()
	assert.True(t, w.holds(last))
	checkIntegrity(t, dir)
}

func TestACollectorGoesOnPastADamagedStoreAndAFullDisk(t *testing.T) {
	t.Parallel()
	dir, address, start := smallDisk(t, "ext4", 16<<20), harness.FreeAddress(), time.Now()
	w := &diskWriter{t: t}
	w.open(dir)
	w.write()
	require.NoError(t, w.store.Close())
	require.NoError(t, os.Truncate(filepath.Join(dir, embedded.File), 50_000))

	p := harness.Collector(t, embeddedConfig(dir, t.TempDir(), address))
	require.NoError(t, p.AwaitOutput(filepath.Join(dir, "damaged-")))
	require.NoError(t, send(address, usual(0, 10, start)))
	holdsAll(t, p, dir, 10, start)

	fillUp(t, dir)
	require.NoError(t, send(address, usual(10, 500, start)))
	require.NoError(t, p.AwaitOutput("disk is full"))
	holdsAll(t, p, dir, 500, start)
	assert.Contains(t, output(t, harness.Underspan(), "explain", "--store", dir), "disk.sync")
}
