package source

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/embedded"
	"github.com/underspan/underspan/internal/storage/store/storetest"
)

var everything = store.SpanFilter{Window: store.Always}

func TestAStoreIsReadWholeThoughManySpansBeginAtOnce(t *testing.T) {
	dir, now, b := t.TempDir(), time.Now().UnixNano(), &rows.Batch{}
	s, err := embedded.New(embedded.Options{Directory: dir, Limits: embedded.DefaultLimits})
	require.NoError(t, err)
	const count = 2*pageSize + 100
	for n := range int64(count) {
		b.Spans = append(b.Spans, &pb.Span{TraceId: fmt.Sprintf("%032x", n+1), SpanId: fmt.Sprintf("%016x", n+1), StartTimeUnixNano: now - min(n, 50) - max(n-count+50, 0)})
	}
	require.NoError(t, s.Write(t.Context(), b))
	src := FromStore(s, dir, nil)
	defer src.Close()
	seen := 0
	_, err = src.Spans(t.Context(), everything, func(*pb.Span) error { seen++; return nil })
	require.NoError(t, err)
	assert.Equal(t, count, seen)
}

func TestAStoresNameHoldsNoPassword(t *testing.T) {
	assert.Equal(t, "ClickHouse at db:9000/otel", FromStore(nil, "tcp://me:secret@db:9000/otel?password=secret", nil).Name())
	assert.Equal(t, "ClickHouse", FromStore(nil, "tcp://me:sec ret%@db", nil).Name())
}

func TestFilesCountWhatTheyLeaveOut(t *testing.T) {
	const trace = "000000000000000000000000000000ab"
	span := func(id, end int) string {
		return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"%016x","startTimeUnixNano":"5","endTimeUnixNano":"%d"}]}]}]}`+"\n", trace, id, end)
	}
	paths := []string{filepath.Join(t.TempDir(), "spans"), filepath.Join(t.TempDir(), "events")}
	require.NoError(t, os.WriteFile(paths[0], []byte(span(1, 9)+span(1, 9)+span(2, 4)+span(3, 9)+span(4, 9)[:30]), 0o600))
	require.NoError(t, os.WriteFile(paths[1], []byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"6","traceId":"`+trace+
		`","eventName":"kernel.wait","attributes":[{"key":"kernel.event.version","value":{"intValue":"1"}}]}]}]}]}`), 0o600))
	files, err := OpenFiles(paths, nil)
	require.NoError(t, err)
	defer files.Close()

	seen := 0
	reading, err := files.Spans(t.Context(), everything, func(*pb.Span) error { seen++; return nil })
	require.NoError(t, err)
	assert.Equal(t, []int{2, 1, 1, 1}, []int{seen, reading.Repeats, reading.Invalid, len(reading.Cuts)})
	traces, err := files.Traces(t.Context(), []string{trace})
	require.NoError(t, err)
	assert.Equal(t, []int{2, 1, 1}, []int{len(traces[trace].Spans), len(traces[trace].Events), len(traces[trace].Refused)})

	enough := errors.New("enough")
	_, err = files.Spans(t.Context(), everything, func(*pb.Span) error { return enough })
	assert.ErrorIs(t, err, enough)
}

func TestAPipeHasALimit(t *testing.T) {
	for most, want := range map[int64]bool{4: true, 3: false} {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		_, err = w.WriteString("{}{}")
		require.NoError(t, err)
		stdin := os.Stdin
		os.Stdin = r
		require.NoError(t, w.Close())
		file, err := openSeekable("-", most)
		os.Stdin = stdin
		if want {
			require.NoError(t, errors.Join(err, file.Close()))
		} else {
			assert.ErrorContains(t, err, "the limit for a pipe")
		}
	}
}

func BenchmarkStore(b *testing.B) {
	const requests = 10_000
	dir, sample, now := b.TempDir(), storetest.NewSample(), time.Now()
	for n := range requests {
		sample.Add(storetest.Usual(n, now.Add(time.Duration(n)*time.Millisecond)))
	}
	s, err := embedded.New(embedded.Options{Directory: dir, Limits: embedded.DefaultLimits})
	require.NoError(b, err)
	require.NoError(b, s.Write(b.Context(), sample.Batch()))
	src, spans := FromStore(s, dir, nil), 0
	defer src.Close()
	for b.Loop() {
		_, err := src.Spans(b.Context(), everything, func(*pb.Span) error { spans++; return nil })
		require.NoError(b, err)
	}
	b.ReportMetric(float64(spans)/b.Elapsed().Seconds(), "spans/s")
}

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestWindows(t *testing.T) {
	hour := store.Window{From: noon.Add(-2 * time.Hour).UnixNano(), To: noon.Add(-time.Hour).UnixNano()}
	for _, text := range []string{"2h..60m", "2026-03-01T10:00Z .. 2026-03-01 12:00:00+01:00", Format(hour.From) + "..1h", "2026-03-01t10:00:00.000z..1h"} {
		w, err := ParseWindow(text, noon)
		require.NoError(t, err)
		assert.Equal(t, hour, w, text)
	}
	for text, want := range map[string]string{
		"1h": "no window", "1h..2h": "not before its end", "2026-03-01T10:00:00..": "with its zone", "01/03/2026..": "no time", "-1h..": "no time", "..9999-01-01T00:00Z": "2262",
	} {
		_, err := ParseWindow(text, noon)
		assert.ErrorContains(t, err, want, text)
	}
}

func FuzzParseWindow(f *testing.F) {
	f.Add("2h..2026-03-01T14:05:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := ParseWindow(text, noon); err == nil {
			require.True(t, 0 <= w.From && w.From < w.To, w)
		}
	})
}
