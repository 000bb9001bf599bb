package fleet

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/embedded"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/cypher"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

// kills is how often each victim is killed.
func kills(t *testing.T) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv("UNDERSPAN_KILLS"), "1"))
	require.NoError(t, err)
	return n
}

// stream sends requests as an SDK does: each again, until it is acknowledged.
type stream struct {
	acknowledged atomic.Int64
	start        time.Time
	stop         func() int
}

func newStream(t *testing.T, address string, each int, pause time.Duration) *stream {
	s := &stream{start: time.Now()}
	var stopping, abandoned atomic.Bool
	var sending sync.WaitGroup
	sending.Go(func() {
		for n := 0; !stopping.Load(); n += each {
			for send(address, usual(n, n+each, s.start)) != nil && !abandoned.Load() {
				time.Sleep(20 * time.Millisecond)
			}
			s.acknowledged.Store(int64(n + each))
			time.Sleep(pause)
		}
	})
	s.stop = func() int {
		stopping.Store(true)
		sending.Wait()
		return int(s.acknowledged.Load())
	}
	t.Cleanup(func() {
		abandoned.Store(true)
		s.stop()
	})
	return s
}

// flowing returns at a random moment after a count has grown.
func flowing(t *testing.T, p *harness.Process, random *rand.Rand, count func() int) {
	t.Helper()
	before := count()
	becomes(t, p, true, func() bool { return count() > before })
	time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
}

func kill(t *testing.T, p *harness.Process) {
	require.NoError(t, p.Process.Kill())
	require.Error(t, p.Wait())
}

func spansIn(t *testing.T, s store.Store) int {
	totals, _ := s.Causes(t.Context(), store.SpanFilter{Window: store.Always}, 1<<62)
	if len(totals) == 0 {
		return 0
	}
	return int(totals[0].Spans)
}

const quickQueue = `{retry_on_failure: {initial_interval: 100ms, max_interval: 500ms}, sending_queue: {storage: file_storage, batch: {flush_timeout: 20ms}}}`

func embeddedConfig(dir, queue, address string) string {
	return fmt.Sprintf(`
extensions: {store: {directory: %q}, file_storage: {directory: %q}}
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters: {kernel_store: %s}
service:
  extensions: [store, file_storage]
  pipelines: {traces: {receivers: [otlp], exporters: [kernel_store]}, logs: {receivers: [otlp], exporters: [kernel_store]}}`, dir, queue, address, quickQueue)
}

func reader(t *testing.T, dir string) store.Store {
	s, err := embedded.New(embedded.Options{Directory: dir, ReadOnly: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// holdsAll waits for every request, then checks each of its rows, and the file.
func holdsAll(t *testing.T, p *harness.Process, dir string, requests int, start time.Time) {
	s := reader(t, dir)
	becomes(t, p, requests, func() int { return spansIn(t, s) })
	for n := range requests {
		becomes(t, p, 6, func() int {
			trace, err := s.Trace(t.Context(), st.TraceID(n).String(), st.Everything)
			require.NoError(t, err)
			return trace.Len()
		})
	}
	st.Holds(t, s, st.Usual(requests-1, start))
	checkIntegrity(t, dir)
}

func checkIntegrity(t *testing.T, dir string) {
	db, err := sql.Open("sqlite", filepath.Join(dir, embedded.File))
	require.NoError(t, err)
	defer db.Close()
	var verdict string
	require.NoError(t, db.QueryRow("PRAGMA integrity_check").Scan(&verdict))
	assert.Equal(t, "ok", verdict)
}

func TestAKilledCollectorLosesAndDoublesNothingInTheEmbeddedStore(t *testing.T) {
	t.Parallel()
	harness.Need(t)
	dir, address, random := t.TempDir(), harness.FreeAddress(), rand.New(rand.NewPCG(1, 1))
	config := embeddedConfig(dir, t.TempDir(), address)
	p, s, stored := harness.Collector(t, config), newStream(t, address, 20, 5*time.Millisecond), reader(t, dir)
	for range max(3, kills(t)) {
		flowing(t, p, random, func() int { return spansIn(t, stored) })
		kill(t, p)
		p = harness.Collector(t, config)
	}
	requests := s.stop()
	holdsAll(t, p, dir, requests, s.start)
	t.Logf("%d requests, %d kills", requests, max(3, kills(t)))
}

// Every server is down when the collectors start, and then each part is killed in turn.
func TestAFleetLosesAndDoublesNothingWhateverIsKilled(t *testing.T) {
	t.Parallel()
	f, address, random := newFleet(t), harness.FreeAddress(), rand.New(rand.NewPCG(2, 2))
	agentQueue, gatewayQueue, traces := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "traces.jsonl")
	startAgent := func() *harness.Process {
		return f.collector("agent", agentQueue, fmt.Sprintf(`
exporters:
  file: {path: %q, append: true}
  kafka/spans: &quick {retry_on_failure: {max_interval: 1s}, sending_queue: {batch: {flush_timeout: 50ms}}}
  kafka/events: *quick
processors: {resource: {attributes: [{key: kernel.stream, value: kernel.syscall, action: insert}]}}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [], exporters: [file, evidence]}
    logs/evidence: {receivers: [otlp], processors: [resource]}`, traces), "UNDERSPAN_OTLP_HTTP="+address, "UNDERSPAN_OTLP_GRPC="+harness.FreeAddress())
	}
	startGateway := func() *harness.Process {
		return f.collector("gateway", gatewayQueue, fmt.Sprintf(`
receivers: {kafka/store: &quick {session_timeout: 2s, heartbeat_interval: 500ms}, kafka/graph: *quick}
exporters: {kernel_store: %s, neo4j: %[1]s}`, strings.Replace(quickQueue, "20ms", "200ms", 1)))
	}
	agent, gateway, s := startAgent(), startGateway(), newStream(t, address, 2, 100*time.Millisecond)
	becomes(t, agent, true, func() bool {
		spans, _ := harness.ReadSpans(traces)
		return len(spans) > 0
	})
	f.kafka.Start()
	require.NoError(t, gateway.AwaitOutput("ClickHouse at"))
	servers.Start(f.neo4j, f.clickhouse)

	g := openGraph(t, f.neo4j)
	inGraph := func() string {
		answer, err := cypher.Ask(t.Context(), g, cypher.Query{Cypher: `RETURN count {(s:Span WHERE s.name IS NOT NULL)} AS spans, count {()-[:DELAYED]->()} AS edges`})
		return fmt.Sprint(answer, err)
	}
	inSQL := func() int {
		n, _ := strconv.Atoi(f.db.text("SELECT count() FROM DB.underspan_events"))
		return n
	}
	nodes := func() int {
		answer, _ := cypher.Ask(t.Context(), g, cypher.Query{Cypher: "MATCH (n) RETURN count(n) AS n"})
		if len(answer) == 0 {
			return 0
		}
		return int(answer[0]["n"].(int64))
	}
	restart := func(server *servers.Server) func() { return func() { server.Kill(); server.Start() } }
	for range kills(t) {
		for _, strike := range []func(){
			func() { kill(t, agent); agent = startAgent() }, restart(f.kafka),
			func() { kill(t, gateway); gateway = startGateway() }, restart(f.clickhouse),
		} {
			flowing(t, gateway, random, inSQL)
			strike()
		}
		flowing(t, gateway, random, nodes)
		restart(f.neo4j)()
	}
	requests := s.stop()
	becomes(t, gateway, rowsOfUsual(requests), func() string { return f.db.text(countRows) })
	becomes(t, gateway, fmt.Sprintf("[map[edges:%d spans:%d]] <nil>", 2*requests, requests), inGraph)
	t.Logf("%d requests, %d kills of each of five", requests, kills(t))
}
