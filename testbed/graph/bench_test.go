package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/testbed/internal/cypher"
	"github.com/underspan/underspan/testbed/internal/servers"
)

const causalEdges, paymentsPerBatch = 500_000, 500

// BenchmarkGraph loads half a million DELAYED edges, with their spans and links, and
// reports how fast that went. Then it times each query as a client sees it.
func BenchmarkGraph(b *testing.B) {
	server := servers.Neo4j(b)
	server.Start()
	db := connect(b, server)
	const count = causalEdges / causesOfPayment
	begin := time.Now().Add(-time.Hour)

	var written int
	var took time.Duration
	for first := 0; first < count; first += paymentsPerBatch {
		s := newScene(begin)
		for id := first; id < first+paymentsPerBatch; id++ {
			s.at = begin.Add(time.Duration(id) * time.Hour / count)
			s.payment(id, fmt.Sprint("node-", id%100))
		}
		from := time.Now()
		batch := rows.FromTraces(s.traces)
		require.NoError(b, db.graph.Write(b.Context(), batch))
		written, took = written+batch.Len(), took+time.Since(from)
	}
	require.EqualValues(b, causalEdges, db.count("()-[:DELAYED]->()"))
	db.requireNoScan(cypher.RootCause("payment", "1"))

	b.Run("load", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(written)/took.Seconds(), "rows/s")
		b.ReportMetric(float64(db.count("()-[]->()"))/took.Seconds(), "relationships/s")
	})
	minute := func() (from, to time.Time) {
		from = begin.Add(rand.N(59 * time.Minute))
		return from, from.Add(time.Minute)
	}
	b.Run("root_cause", func(b *testing.B) {
		measure(b, db, 2000, "root_cause", "disk.sync", func() cypher.Query { return cypher.RootCause("payment", strconv.Itoa(rand.N(count))) })
	})
	b.Run("delayed_by_in_a_minute", func(b *testing.B) {
		measure(b, db, 50, "delay_ms", 95.0, func() cypher.Query {
			from, to := minute()
			return cypher.DelayedBy(cypher.Culprit{Name: "backup", Host: "node-1"}, from, to, 100)
		})
	})
	b.Run("top_causes_of_a_minute", func(b *testing.B) {
		measure(b, db, 50, "root_cause", "disk.sync", func() cypher.Query { return cypher.TopCauses(minute()) })
	})
	b.Run("write_events", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			begin = begin.Add(time.Second)
			s := payments(begin, 0, paymentsPerBatch)
			b.StartTimer()
			require.NoError(b, db.graph.Write(b.Context(), rows.FromLogs(s.logs)))
		}
		b.ReportMetric(float64(b.N*paymentsPerBatch*eventsOfPayment)/b.Elapsed().Seconds(), "rows/s")
	})
}

// measure lets the server's JVM compile a query's code first, and checks every answer.
func measure(b *testing.B, db database, warmUps int, column string, want any, next func() cypher.Query) {
	ask := func() time.Duration {
		q, from := next(), time.Now()
		answer, err := cypher.Ask(b.Context(), db.driver, q)
		took := time.Since(from)
		require.NoError(b, err)
		require.NotEmpty(b, answer)
		require.Equal(b, want, answer[0][column])
		return took
	}
	for range warmUps {
		ask()
	}
	var times []time.Duration
	for b.Loop() {
		times = append(times, ask())
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
