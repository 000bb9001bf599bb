package embedded

import (
	"compress/gzip"
	"database/sql"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

var roomy = Limits{Bytes: 1 << 30, Age: st.MaxAge}

func open(t *testing.T, options Options) *Store {
	s, err := New(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func fill(t *testing.T, s *Store, from, to int) {
	sample := st.NewSample()
	for n := from; n < to; n++ {
		sample.Add(st.Usual(n, s.now()))
	}
	require.NoError(t, s.Write(t.Context(), sample.Batch()))
}

func rowsOf(t *testing.T, s *Store, n int) int {
	trace, err := s.Trace(t.Context(), st.TraceID(n).String(), st.Everything)
	require.NoError(t, err)
	return trace.Len()
}

func count(t *testing.T, s *Store, query string) (n int64) {
	require.NoError(t, s.readers.QueryRow(query).Scan(&n))
	return n
}

func TestConformance(t *testing.T) {
	st.Run(t, func(t *testing.T) store.Store { return open(t, Options{Directory: t.TempDir(), Limits: roomy}) })
}

func TestFilesAreTheOwnersAloneWhateverTheDirectoryIsCalled(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?mode=memory#%41", "store")
	fill(t, open(t, Options{Directory: dir, Limits: roomy}), 0, 1)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 3)
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode(), entry.Name())
	}
}

func TestTheFirstRowsMakeRoom(t *testing.T) {
	const limit, batches, each = 512 << 10, 30, 150
	dir := t.TempDir()
	s := open(t, Options{Directory: dir, Limits: Limits{limit, time.Hour}})
	for n := range batches {
		fill(t, s, n*each, (n+1)*each)
		require.LessOrEqual(t, count(t, s, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"), int64(limit))
	}
	assert.Equal(t, []int{0, 6}, []int{rowsOf(t, s, 0), rowsOf(t, s, batches*each-1)})
	assert.Greater(t, count(t, s, "SELECT count(*) FROM spans"), int64(4*each), "far more went than had to")
	assert.Zero(t, count(t, s, "SELECT count(*) FROM (SELECT Block FROM spans UNION SELECT Block FROM traces UNION SELECT Block FROM digests UNION SELECT Block FROM kinds) WHERE Block NOT IN (SELECT Id FROM blocks)"))
	groups, err := s.Groups(t.Context(), store.SpanFilter{Window: store.Always})
	require.NoError(t, err)
	assert.EqualValues(t, count(t, s, "SELECT count(*) FROM spans"), groups[0].Spans)
	require.NoError(t, s.Close())

	smaller := open(t, Options{Directory: dir, Limits: Limits{limit / 4, time.Hour}})
	require.NoError(t, smaller.expire(t.Context()))
	require.NoError(t, smaller.Close())
	info, err := os.Stat(filepath.Join(dir, File))
	require.NoError(t, err)
	assert.LessOrEqual(t, info.Size(), int64(limit/4))
}

func TestOldRowsGoAndAGuestKeepsTheOwnersLimits(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	owner := open(t, Options{Directory: dir, Limits: Limits{1 << 30, time.Hour}})
	guest := open(t, Options{Directory: dir, Limits: Limits{1, time.Second}, KeepLimits: true})
	guest.now = func() time.Time { return now }
	fill(t, owner, 0, 1)
	now = now.Add(30 * time.Minute)
	fill(t, guest, 1, 2)
	require.NoError(t, guest.expire(t.Context()))
	assert.Equal(t, []int{6, 6}, []int{rowsOf(t, owner, 0), rowsOf(t, owner, 1)})
	now = now.Add(45 * time.Minute)
	require.NoError(t, guest.expire(t.Context()))
	assert.Equal(t, []int{0, 6}, []int{rowsOf(t, owner, 0), rowsOf(t, owner, 1)})
}

func TestATraceIsFoundInEveryGeneration(t *testing.T) {
	s := open(t, Options{Directory: t.TempDir(), Limits: roomy})
	whole := st.NewSample(st.Usual(1, time.Now())).Batch()
	for _, part := range []*rows.Batch{{Spans: whole.Spans}, {Edges: whole.Edges}, {Events: whole.Events}} {
		require.NoError(t, s.Write(t.Context(), part))
		_, err := s.writer.Exec("UPDATE sqlite_sequence SET seq = seq + ?", 3*generationBlocks)
		require.NoError(t, err)
	}
	assert.Equal(t, 6, rowsOf(t, s, 1))
}

func TestWhatIsNotOursIsRefusedAndLeftAlone(t *testing.T) {
	for prepare, want := range map[string]string{
		"PRAGMA application_id = 1433298034; PRAGMA user_version = 99": "version 99",
		"CREATE TABLE photos (name)":                                   "other program",
	} {
		dir := t.TempDir()
		db, err := sql.Open("sqlite", filepath.Join(dir, File))
		require.NoError(t, err)
		_, err = db.Exec(prepare)
		require.NoError(t, err)
		for _, readOnly := range []bool{true, false} {
			err := open(t, Options{Directory: dir, Limits: roomy, ReadOnly: readOnly}).Ready(t.Context())
			require.ErrorIs(t, err, store.ErrFormat)
			assert.ErrorContains(t, err, want)
		}
		var tables int
		require.NoError(t, db.QueryRow("SELECT count(*) FROM sqlite_schema WHERE name = 'blocks'").Scan(&tables))
		assert.Zero(t, tables)
		require.NoError(t, db.Close())
	}
	dir := filepath.Join(t.TempDir(), "missing")
	assert.ErrorContains(t, open(t, Options{Directory: dir, ReadOnly: true}).Ready(t.Context()), "there is no evidence.db")
	assert.NoDirExists(t, dir)
}

func TestADirectoryThatIsRemovedIsMadeAgain(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Options{Directory: dir, Limits: roomy})
	fill(t, s, 0, 1)
	require.NoError(t, os.RemoveAll(dir))
	fill(t, s, 1, 2)
	assert.Equal(t, 6, rowsOf(t, open(t, Options{Directory: dir, ReadOnly: true}), 1))
}

func TestACorruptBlockIsAnErrorAndNoAnswer(t *testing.T) {
	s := open(t, Options{Directory: t.TempDir(), Limits: roomy})
	fill(t, s, 0, 10)
	_, err := s.writer.Exec("UPDATE blocks SET Data = CAST(substr(Data, 1, 100) || 'x' || substr(Data, 102) AS BLOB)")
	require.NoError(t, err)
	_, err = s.Trace(t.Context(), st.TraceID(0).String(), st.Everything)
	assert.ErrorContains(t, err, "corrupt")
}

var save = flag.String("save", "", "write a sample of the current format to this file")

// Every release must read testdata/format1.db.gz whole.
func TestTheFirstFormatOpens(t *testing.T) {
	dir, r := t.TempDir(), st.Usual(1, time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC))
	if *save != "" {
		s := open(t, Options{Directory: t.TempDir(), Limits: DefaultLimits})
		s.now = func() time.Time { return r.Start }
		fill(t, s, 1, 2)
		_, err := s.writer.Exec("VACUUM INTO ?", *save)
		require.NoError(t, err)
		return
	}
	packed, err := os.Open("testdata/format1.db.gz")
	require.NoError(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	require.NoError(t, err)
	content, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, File), content, 0o600))
	s := open(t, Options{Directory: dir, Limits: roomy})
	st.Holds(t, s, r)
	cells, err := s.Cells(t.Context(), store.SpanFilter{Window: store.Always}, math.MaxInt64)
	require.NoError(t, err)
	assert.Equal(t, []store.Cell{{CellKey: store.CellKey{Bound: store.BoundOf(40e6), RootCause: "disk.sync"}, Spans: 1, LostMs: 20}}, cells)
}

func FuzzUnpack(f *testing.F) {
	blocks, err := pack(st.NewSample(st.Usual(1, time.Unix(1, 0))).Batch())
	require.NoError(f, err)
	for _, b := range blocks {
		raw, err := decoder().DecodeAll(b.data, nil)
		require.NoError(f, err)
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var b rows.Batch
		if unpack(&b, encoder().EncodeAll(raw, nil), st.Everything, "") == nil {
			assert.LessOrEqual(t, b.Len(), len(raw))
			b.Traces()
		}
	})
}

func FuzzDigest(f *testing.F) {
	var digest []byte
	for n, s := range st.NewSample(st.Usual(1, time.Unix(1, 0)), st.Usual(2, time.Unix(2, 0))).Batch().Spans {
		digest = appendDigest(digest, 0, int64(n), s)
	}
	f.Add(digest)
	f.Fuzz(func(t *testing.T, data []byte) {
		spans := 0
		_ = readDigest(data, 0, func(digestSpan) { spans++ })
		assert.LessOrEqual(t, spans, len(data)/5)
	})
}
