package fleet

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/testbed/internal/cypher"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

func grpcurl() string { return harness.Path(".tools", "bin", "grpcurl") }

// fleet is the servers, and the collectors of distro/kafka between them.
type fleet struct {
	t                        *testing.T
	kafka, clickhouse, neo4j *servers.Server
	db                       *database
	api                      string
}

func newFleet(t *testing.T) *fleet {
	harness.Need(t, harness.Full(), grpcurl(), harness.Python())
	f := &fleet{t: t, kafka: servers.Kafka(t), clickhouse: servers.OwnClickHouse(t), neo4j: servers.Neo4j(t), api: harness.FreeAddress()}
	f.db = newDatabase(t, f.clickhouse)
	return f
}

// collector runs a shipped configuration, with some changes and its queue in a directory.
func (f *fleet) collector(role, queue, changes string, env ...string) *harness.Process {
	return harness.Collector(f.t, changes, append(append([]string{
		"env", "UNDERSPAN_KAFKA_BROKERS=" + f.kafka.Address, "UNDERSPAN_QUEUE_DIR=" + queue, "UNDERSPAN_API=" + f.api,
		"UNDERSPAN_CLICKHOUSE=" + f.clickhouse.URL + "/" + f.db.name, "UNDERSPAN_NEO4J=" + f.neo4j.URL,
		"UNDERSPAN_NEO4J_USERNAME=" + servers.Neo4jUser, "UNDERSPAN_NEO4J_PASSWORD=" + servers.Neo4jPassword,
	}, env...), harness.Full(), "--config", harness.Path("distro", "kafka", role+".yaml"))...)
}

// node runs one role of the ledger under an agent that watches it alone, as if on a node of its own.
func (f *fleet) node(args ...string) (program *harness.Process, begin func()) {
	dir, address := f.t.TempDir(), harness.FreeAddress()
	gate := filepath.Join(dir, "gate")
	require.NoError(f.t, unix.Mkfifo(gate, 0o600))
	program = harness.Background(f.t, []string{"GATE=" + gate, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address},
		append([]string{harness.Python(), harness.Path("testbed", "fleet", "testdata", "ledger.py")}, args...)...)
	require.NoError(f.t, program.AwaitOutput("at the gate"))
	f.collector("agent", dir, fmt.Sprintf(`
receivers: {ebpf: {targets: {pids: [%d]}, overhead_budget: 100%%, control: {enabled: false}}}
processors: {domain: {presets: [payments]}}
exporters: {nop: {}}
service: {pipelines: {traces: {processors: [causal, domain], exporters: [nop, evidence]}}}`, program.Process.Pid),
		"UNDERSPAN_OTLP_HTTP="+address, "UNDERSPAN_OTLP_GRPC="+harness.FreeAddress())
	return program, func() { require.NoError(f.t, os.WriteFile(gate, nil, 0)) }
}

// documented returns the SQL of docs/store.md that follows a comment.
func documented(t *testing.T, comment string) string {
	page, err := os.ReadFile(harness.Path("docs", "store.md"))
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(page), "-- "+comment+"\n")
	require.True(t, found, comment)
	sql, _, _ := strings.Cut(rest, ";")
	return regexp.MustCompile(`\b(underspan|otel)_`).ReplaceAllString(sql, "DB.$0")
}

// The payment's node sees only that it waited for a peer. The ledger's node sees why.
func TestAnIncidentCrossesKafkaAndHasOneRootCauseEverywhere(t *testing.T) {
	const payment = `pay'); DROP "1`
	f := newFleet(t)
	servers.Start(f.neo4j, f.clickhouse, f.kafka)
	_, port, _ := net.SplitHostPort(harness.FreeAddress())
	lock := harness.File(t, "ledger.lock", "")
	ledger, serve := f.node("serve", port, lock)
	payments, pay := f.node("pay", port, payment)
	serve()
	pay()
	require.NoError(t, payments.Wait())
	require.NoError(t, ledger.Wait())
	trace := regexp.MustCompile(`trace (\w+)`).FindStringSubmatch(payments.Output())[1]

	gateway := f.collector("gateway", t.TempDir(), fmt.Sprintf(`
exporters: {clickhouse: {endpoint: %q, database: %s, compress: none}}
service: {pipelines: {traces/store: {exporters: [kernel_store, clickhouse]}}}`, f.clickhouse.URL, f.db.name))
	chain, api, g := []string{"net.peer", "lock.file", "sleep"}, client(f.api), openGraph(t, f.neo4j)

	becomes(t, gateway, "3", func() string { return f.db.text("SELECT count() FROM DB.underspan_spans") })
	assert.Equal(t, "('sleep','backup')", f.db.text("SELECT (RootCause, CulpritName) FROM ("+strings.Replace(documented(t, "The root cause of a payment"), "'98721'", "?", 1)+")", payment))
	becomes(t, gateway, "['lock.file','sleep']", func() string {
		return f.db.text("SELECT Chain FROM (" + documented(t, "Verdicts beside the stock exporter's spans") + ") WHERE SpanName = 'append'")
	})
	assert.Equal(t, "['net.peer','sleep']", f.db.text("SELECT arraySort(groupArray(RootCause)) FROM ("+documented(t, "What cost most in the last hour")+")"))

	becomes(t, gateway, fmt.Sprint("sleep backup ", chain), func() string {
		answer, err := cypher.Ask(t.Context(), g, cypher.RootCause("payment", payment))
		if len(answer) == 0 {
			return fmt.Sprint(err)
		}
		return fmt.Sprintf("%v %v %v", answer[0]["root_cause"], answer[0]["culprit"], answer[0]["chain"])
	})

	found, err := api.SearchSpans(t.Context(), &pb.SearchSpansRequest{Filter: &pb.SpanFilter{BusinessId: payment, Name: "POST /payments"}})
	require.NoError(t, err)
	require.Len(t, found.Spans, 1)
	assert.Equal(t, []string{trace, "net.peer"}, []string{found.Spans[0].TraceId, found.Spans[0].Verdict.RootCause})
	explained, err := api.ExplainTrace(t.Context(), &pb.ExplainTraceRequest{TraceId: trace})
	require.NoError(t, err)
	v := explained.Explanation.Verdict
	assert.Equal(t, []any{chain, "sleep", "backup"}, []any{v.Chain, v.RootCause, v.Culprit.GetName()}, "%v", explained)
	becomes(t, gateway, true, func() bool {
		timeline, _ := api.GetTimeline(t.Context(), &pb.GetTimelineRequest{TraceId: trace})
		strays, _ := api.ListEvents(t.Context(), &pb.ListEventsRequest{Filter: &pb.EventFilter{Cause: "lock.file"}})
		text := fmt.Sprint(timeline)
		return strings.Contains(text, `"flock"`) && strings.Contains(text, `"net.peer"`) && len(strays.GetEvents()) == 1
	})

	out, err := exec.Command(grpcurl(), "-plaintext", "-d", fmt.Sprintf(`{"trace_id": %q}`, trace), f.api, "underspan.v1.EvidenceService/ExplainTrace").CombinedOutput()
	require.NoError(t, err, "%s", out)
	var answer struct {
		Explanation struct{ Verdict struct{ Chain []string } }
	}
	require.NoError(t, json.Unmarshal(out, &answer))
	assert.Equal(t, chain, answer.Explanation.Verdict.Chain)

	out, err = exec.Command(harness.Underspan(), "explain", "--store", f.clickhouse.URL+"/"+f.db.name).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), strings.Join(chain, " -> "))
	assert.NotContains(t, gateway.Output(), "\terror\t")
}
