package fleet

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/present/crossnode"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/embedded"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/servers"
)

var events = flag.Int("events", 10_000_000, "how many BenchmarkStore writes")

// BenchmarkStore fills each back end with events, and the spans and edges that go with
// them, and then explains traces. Run it with -benchtime 1x.
func BenchmarkStore(b *testing.B) {
	sample := recorded(b)
	b.Run("kafka", func(b *testing.B) {
		traces, _ := new(ptrace.ProtoMarshaler).MarshalTraces(sample.Traces)
		logs, _ := new(plog.ProtoMarshaler).MarshalLogs(sample.Logs)
		batch := sample.Batch()
		spans := float64(len(batch.Spans))
		encoder, err := zstd.NewWriter(nil)
		require.NoError(b, err)
		for name, data := range map[string][]byte{"spans": traces, "events": logs} {
			packed := 0
			for message := range slices.Chunk(data, 100_000) {
				packed += len(encoder.EncodeAll(message, nil))
			}
			b.ReportMetric(float64(len(data))/spans, name+"-B/span")
			b.ReportMetric(float64(packed)/spans, name+"-zstd-B/span")
		}
		b.ReportMetric(spans, "spans")
		b.ReportMetric(float64(len(batch.Edges))/spans, "edges/span")
		b.ReportMetric(float64(len(batch.Events))/spans, "events/span")
	})
	b.Run("embedded", func(b *testing.B) {
		dir := b.TempDir()
		s, err := embedded.New(embedded.Options{Directory: dir, Limits: embedded.Limits{Bytes: 1 << 40, Age: st.MaxAge}})
		require.NoError(b, err)
		defer s.Close()
		measure(b, s, sample, 4<<20, func() int64 {
			info, err := os.Stat(filepath.Join(dir, embedded.File))
			require.NoError(b, err)
			return info.Size()
		})
	})
	b.Run("clickhouse", func(b *testing.B) {
		d := newDatabase(b, started(servers.ClickHouse(b)))
		measure(b, d.open(d.options()), sample, 32<<20, func() int64 {
			bytes, err := strconv.ParseInt(d.text("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = ?", d.name), 10, 64)
			require.NoError(b, err)
			return bytes
		})
	})
}

// measure writes as the exporter does: from OTLP, in batches of a size, two at a time.
// The time that it takes to make the batches is not counted.
func measure(b *testing.B, s store.Store, sample st.Sample, batchBytes int, size func() int64) {
	require.NoError(b, s.Ready(b.Context()))
	one := sample.Batch()
	perBatch := max(1, batchBytes/new(plog.ProtoMarshaler).LogsSize(sample.Logs))
	repeats, writing, traces := 0, time.Duration(0), []string(nil)
	for repeats*len(one.Events) < *events {
		pair := []st.Sample{st.NewSample(), st.NewSample()}
		for _, batch := range pair {
			for range perBatch {
				repeats++
				again(batch, sample, repeats, time.Duration(repeats)*time.Second)
			}
			traces = append(traces, rows.FromTraces(batch.Traces).Spans[rand.N(len(one.Spans))].TraceId)
		}
		began := time.Now()
		var writers sync.WaitGroup
		for _, batch := range pair {
			writers.Go(func() {
				for _, signal := range []*rows.Batch{rows.FromLogs(batch.Logs), rows.FromTraces(batch.Traces)} {
					assert.NoError(b, s.Write(b.Context(), signal))
					assert.Empty(b, signal.Refused)
				}
			})
		}
		writers.Wait()
		writing += time.Since(began)
	}
	b.ReportMetric(float64(repeats*len(one.Events))/writing.Seconds(), "events/s")
	b.ReportMetric(float64(repeats*len(one.Spans))/writing.Seconds(), "spans/s")

	var times []time.Duration
	rand.Shuffle(len(traces), func(i, j int) { traces[i], traces[j] = traces[j], traces[i] })
	for _, id := range traces[:min(len(traces), 200)] {
		began := time.Now()
		trace, err := s.Trace(b.Context(), id, st.Everything)
		require.NoError(b, err)
		require.NotEmpty(b, trace.Spans)
		crossnode.Explain(trace.Spans, crossnode.Focus(trace.Spans))
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	b.ReportMetric(1000*times[len(times)/2].Seconds(), "explain-p50-ms")
	b.ReportMetric(1000*times[len(times)*99/100].Seconds(), "explain-p99-ms")
	b.ReportMetric(float64(size())/float64(repeats*len(one.Spans)), "B/span")
}
