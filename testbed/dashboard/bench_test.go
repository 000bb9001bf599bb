package dashboard

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/clickhouse"
	"github.com/underspan/underspan/internal/storage/store/embedded"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/servers"
)

var spans = flag.Int("spans", 1_000_000, "how many BenchmarkDashboard stores")

const batchSpans, traceSpans = 5000, 5000

// BenchmarkDashboard fills each back end with an hour of made-up spans, all of which the
// overview must sum, and times the pages in Chromium. Run it with -benchtime 1x.
func BenchmarkDashboard(b *testing.B) {
	b.Run("embedded", func(b *testing.B) {
		dir := b.TempDir()
		s, err := embedded.New(embedded.Options{Directory: dir, Limits: embedded.Limits{Bytes: 1 << 40, Age: st.MaxAge}})
		require.NoError(b, err)
		measure(b, s, dir)
	})
	b.Run("clickhouse", func(b *testing.B) {
		server := servers.OwnClickHouse(b)
		server.Start()
		s, err := clickhouse.New(clickhouse.Options{Endpoint: server.URL, MaxAge: st.MaxAge, Migrate: true})
		require.NoError(b, err)
		measure(b, s, server.URL)
	})
}

func measure(b *testing.B, s store.Store, location string) {
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now().Add(-time.Hour)
	for n := 0; n < *spans; {
		sample := st.NewSample()
		for end := min(*spans, n+batchSpans); n < end; n++ {
			sample.Add(request(random, n, start.Add(time.Hour/time.Duration(*spans)*time.Duration(n)+time.Duration(random.IntN(1e6)))))
		}
		require.NoError(b, s.Write(b.Context(), withStates(sample).Batch()))
	}
	large := largeTrace(random, start)
	require.NoError(b, s.Write(b.Context(), large))
	require.NoError(b, s.Close())
	var figures map[string]float64
	out, err := node(b, "bench.js", "STORED="+show(b, location), "TRACE="+large.Spans[0].TraceId)
	require.NoError(b, err, "%s", out)
	require.NoError(b, json.Unmarshal(out, &figures))
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}

// request makes a request of one of 200 operations. One in five is slow, for one of six causes.
func request(random *rand.Rand, n int, start time.Time) st.Request {
	r := st.Usual(n, start)
	r.Service, r.Name, r.Events = fmt.Sprint("service-", random.IntN(10)), fmt.Sprint("GET /route/", random.IntN(20)), 0
	r.Cause, r.Culprit, r.Baseline = "cpu.user", "", 20*time.Millisecond
	r.Duration = time.Duration(20e6 * math.Exp(random.NormFloat64()/4))
	if random.IntN(5) == 0 {
		r.Cause = []string{"disk.sync", "cpu.contention", "lock.futex", "net.peer", "runtime.gc", "cpu.throttled"}[random.IntN(6)]
		r.Culprit, r.Duration = fmt.Sprint("culprit-", random.IntN(4)), time.Duration(float64(r.Duration)*math.Exp(3*random.Float64()))
	}
	return r
}

func withStates(sample st.Sample) st.Sample {
	for _, resource := range sample.Traces.ResourceSpans().All() {
		span := resource.ScopeSpans().At(0).Spans().At(0)
		for _, key := range attr.Time[:5] {
			span.Attributes().PutDouble(key, float64(span.EndTimestamp()-span.StartTimestamp())/5e6)
		}
	}
	return sample
}

// largeTrace has its spans ten below each other, with two edges and three events for each.
func largeTrace(random *rand.Rand, start time.Time) *rows.Batch {
	sample := st.NewSample()
	for n := range traceSpans {
		r := request(random, -1-n, start.Add(time.Duration(n)*time.Millisecond))
		r.Name, r.Events = fmt.Sprint("step ", n), 3
		if n == 0 {
			r.Duration = (traceSpans + 1000) * time.Millisecond
		}
		sample.Add(r)
	}
	b := withStates(sample).Batch()
	id := b.Spans[0].TraceId
	for n, span := range b.Spans[1:] {
		span.TraceId, span.Entry, span.ParentSpanId = id, false, b.Spans[n*min(1, n%10)].SpanId
	}
	for _, edge := range b.Edges {
		edge.TraceId = id
	}
	for _, event := range b.Events {
		event.TraceId = id
	}
	return b
}
