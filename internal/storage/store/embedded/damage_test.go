package embedded

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/underspan/underspan/internal/storage/store"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

const page = 4096

// files holds the contents of a store's files, by suffix.
type files map[string][]byte

func readFiles(t *testing.T, dir string) files {
	f := files{}
	for _, suffix := range []string{"", walSuffix} {
		if content, _ := os.ReadFile(filepath.Join(dir, File+suffix)); len(content) > 0 {
			f[suffix] = content
		}
	}
	require.FileExists(t, filepath.Join(dir, File))
	return f
}

// leftBehind returns the files of a store that was closed, and of one whose collector was killed.
func leftBehind(t *testing.T) (closed, killed files) {
	dir := t.TempDir()
	s := open(t, Options{Directory: dir, Limits: roomy})
	fill(t, s, 0, 1500)
	require.NoError(t, s.Close())
	closed = readFiles(t, dir)
	fill(t, open(t, Options{Directory: dir, Limits: roomy}), 1500, 1510)
	return closed, readFiles(t, dir)
}

// place writes the files into a new directory, with one of them changed.
func (f files) place(t *testing.T, suffix string, harm func([]byte) []byte) (dir string) {
	dir = t.TempDir()
	for name, content := range f {
		if name == suffix {
			content = harm(bytes.Clone(content))
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, File+name), content, 0o600))
	}
	return dir
}

func garble(from, to int) func([]byte) []byte {
	return func(content []byte) []byte {
		copy(content[from:], bytes.Repeat([]byte{0xa5}, min(to, len(content))-from))
		return content
	}
}

func observed(t *testing.T, dir string) (*Store, *observer.ObservedLogs) {
	core, logged := observer.New(zap.WarnLevel)
	return open(t, Options{Directory: dir, Limits: roomy, Logger: zap.New(core)}), logged
}

func setAsideIn(t *testing.T, dir string) []string {
	found, err := filepath.Glob(filepath.Join(dir, "damaged-*"))
	require.NoError(t, err)
	return found
}

// goesOn checks that a store takes rows and gives them back, and returns where its log says that the old one went.
func goesOn(t *testing.T, s *Store, logged *observer.ObservedLogs) (aside string) {
	t.Helper()
	fill(t, s, 9000, 9001)
	assert.Equal(t, 6, rowsOf(t, s, 9000))
	require.Equal(t, 1, logged.Len())
	aside, _ = logged.All()[0].ContextMap()["moved_to"].(string)
	require.Equal(t, []string{aside}, setAsideIn(t, s.options.Directory))
	return aside
}

func TestADamagedStoreIsSetAsideAsItWasFound(t *testing.T) {
	closed, killed := leftBehind(t)
	check := func(name string, f files, suffix string, harm func([]byte) []byte) {
		t.Run(name, func(t *testing.T) {
			dir := f.place(t, suffix, harm)
			found := readFiles(t, dir)
			_, _ = open(t, Options{Directory: dir, ReadOnly: true}).Slowest(t.Context())
			require.Empty(t, setAsideIn(t, dir), "a reader moved it")
			s, logged := observed(t, dir)
			aside := goesOn(t, s, logged)
			require.NoError(t, s.Close())
			kept := readFiles(t, aside)
			assert.True(t, bytes.Equal(found[""], kept[""]), "the database was changed")
			assert.True(t, bytes.HasPrefix(kept[walSuffix], found[walSuffix]), "the log was changed")
		})
	}
	size := len(closed[""])
	for _, length := range []int{1, 15, 100, 512, page, page + 1, size / 2, size - page, size - 1} {
		check(fmt.Sprint("cut to ", length), closed, "", func(content []byte) []byte { return content[:length] })
	}
	for _, length := range []int{0, 1, 100, page, size / 2} {
		check(fmt.Sprint("with a log, cut to ", length), killed, "", func(content []byte) []byte { return content[:length] })
	}
	for name, harm := range map[string]func([]byte) []byte{
		"magic": garble(0, 16), "page size": garble(16, 18), "schema format": garble(44, 48), "version": garble(60, 64), "mark": garble(68, 72),
		"schema": garble(100, page), "all but the schema": garble(page, size), "all": garble(0, size),
	} {
		check("garbled "+name, closed, "", harm)
	}
	check("garbled log", killed, walSuffix, garble(0, page))
	check("cut log", killed, walSuffix, func(content []byte) []byte { return content[:10] })
}

func TestALogWithATornEndCostsOnlyItsLastRows(t *testing.T) {
	_, killed := leftBehind(t)
	s, logged := observed(t, killed.place(t, walSuffix, func(content []byte) []byte { return content[:len(content)-100] }))
	fill(t, s, 9000, 9001)
	assert.Equal(t, []int{6, 0, 6, 0}, []int{rowsOf(t, s, 0), rowsOf(t, s, 1505), rowsOf(t, s, 9000), logged.Len()})
}

func TestDamageIsSetAsideWhoeverFindsIt(t *testing.T) {
	closed, _ := leftBehind(t)
	intact := closed.place(t, "none", nil)
	inTable := func(t *testing.T, name string) string {
		root := int(count(t, open(t, Options{Directory: intact, ReadOnly: true}), "SELECT rootpage FROM sqlite_schema WHERE name = '"+name+"'"))
		return closed.place(t, "", garble((root-1)*page, root*page))
	}
	t.Run("a write", func(t *testing.T) {
		s, logged := observed(t, inTable(t, "traces"))
		require.NoError(t, s.Ready(t.Context()))
		require.Zero(t, logged.Len())
		goesOn(t, s, logged)
	})
	t.Run("retention", func(t *testing.T) {
		s, logged := observed(t, inTable(t, "pieces"))
		fill(t, s, 2000, 2001)
		require.Zero(t, logged.Len())
		s.now = func() time.Time { return time.Now().Add(2 * roomy.Age) }
		require.NoError(t, s.expire(t.Context()))
		goesOn(t, s, logged)
	})
	t.Run("a read", func(t *testing.T) {
		s, logged := observed(t, inTable(t, "pieces"))
		_, err := s.Recordings(t.Context(), "")
		require.ErrorContains(t, err, "malformed")
		_, err = s.Recordings(t.Context(), "")
		require.NoError(t, err)
		goesOn(t, s, logged)
	})
	for _, length := range []int64{0, page} {
		t.Run(fmt.Sprint("cut to ", length, " while open"), func(t *testing.T) {
			dir := closed.place(t, "none", nil)
			s, logged := observed(t, dir)
			other, reader := open(t, Options{Directory: dir, Limits: roomy}), open(t, Options{Directory: dir, ReadOnly: true})
			fill(t, other, 2000, 2001)
			require.Equal(t, []int{6, 6}, []int{rowsOf(t, s, 0), rowsOf(t, reader, 0)})
			require.NoError(t, os.Truncate(s.path(), length))
			aside := goesOn(t, s, logged)
			fill(t, other, 2001, 2002)
			assert.Equal(t, []int{6, 6}, []int{rowsOf(t, reader, 9000), rowsOf(t, s, 2001)})
			assert.Len(t, setAsideIn(t, dir), 1)
			assert.FileExists(t, filepath.Join(aside, File+walSuffix))
			assert.FileExists(t, filepath.Join(aside, File+shmSuffix))
		})
	}
}

func TestWhatIsNoDamageMovesNothing(t *testing.T) {
	for prepare, want := range map[string]string{
		"BEGIN IMMEDIATE": "locked",
		"PRAGMA user_version = 2; PRAGMA writable_schema = on; UPDATE sqlite_schema SET sql = sql || ' IN A NEW WAY' WHERE name = 'kinds'": "version 2",
	} {
		dir := t.TempDir()
		s := open(t, Options{Directory: dir, Limits: roomy})
		fill(t, s, 0, 1)
		require.NoError(t, s.Close())
		db, err := sql.Open("sqlite", s.path())
		require.NoError(t, err)
		_, err = db.Exec(prepare)
		require.NoError(t, err)
		assert.ErrorContains(t, open(t, Options{Directory: dir, Limits: roomy}).Write(t.Context(), st.NewSample(st.Usual(1, time.Now())).Batch()), want)
		assert.Empty(t, setAsideIn(t, dir))
		require.NoError(t, db.Close())
	}
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, File), 0o700))
	_, err := open(t, Options{Directory: dir, Limits: roomy}).Extent(t.Context())
	require.Error(t, err)
	assert.NotErrorIs(t, err, store.ErrFormat)
	assert.Empty(t, setAsideIn(t, dir))
}

func TestAStoreThatALaterReleaseMigratesWhileOpenStays(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Options{Directory: dir, Limits: roomy})
	fill(t, s, 0, 1)
	_, err := s.writer.Exec("PRAGMA user_version = 2; DROP TABLE limits")
	require.NoError(t, err)
	assert.ErrorContains(t, s.Write(t.Context(), st.NewSample(st.Usual(1, time.Now())).Batch()), "version 2")
	assert.Empty(t, setAsideIn(t, dir))
}
