package graph

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/cypher"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestTheDocsShowTheShippedQueries(t *testing.T) {
	page, err := os.ReadFile(harness.Path("docs", "neo4j.md"))
	require.NoError(t, err)
	for _, q := range []cypher.Query{cypher.RootCause("", ""), cypher.DelayedBy(cypher.Culprit{}, recently, recently, 1), cypher.TopCauses(recently, recently)} {
		assert.Contains(t, string(page), "```cypher\n"+q.Cypher+"```\n")
	}
}

type row = []any

// pick returns some columns of an answer.
func pick(answer []map[string]any, columns ...string) (table []row) {
	for _, whole := range answer {
		var r row
		for _, name := range columns {
			r = append(r, whole[name])
		}
		table = append(table, r)
	}
	return table
}

func rootCause(t *testing.T, db database) {
	s := payments(recently, 100, 100)
	local := s.payment(1, "node-1")
	s.newTrace().span("pay", 100, business("payment", "remote"), verdict(95, "net.peer")).
		span("call", 96, verdict(95, "net.peer")).on("ledger", "node-2").
		span("serve", 94, verdict(80, "cpu.throttled")).cause("cpu.throttled", 80)
	s.newTrace().span("pay", 100, business("payment", "slow link"), verdict(95, "net.peer")).on("ledger", "node-2").
		span("serve", 6, verdict(5, "cpu.user"))
	s.newTrace().span("pay", 100, business("payment", "unwatched")).on("ledger", "node-2").span("serve", 90, verdict(80, "disk.io"))
	s.newTrace().span("pay", 100, business("payment", "own"), verdict(50, "cpu.user")).span("prefetch", 90, verdict(90, "disk.io"))
	s.newTrace().span("pay", 10, business("payment", "twice"), verdict(9, "cpu.user"))
	s.newTrace().span("pay", 70, business("payment", "twice"), verdict(60, "sleep"))
	s.newTrace().span("pay", 1, business("payment", "quick"))
	db.write(s)

	step := func(name string, ms float64) any { return map[string]any{"name": name, "weight_ms": ms} }
	assert.Equal(t, []map[string]any{{
		"root_cause": "disk.sync", "impact_ms": 90.0, "chain": row{"net.peer", "lock.file", "disk.sync"},
		"culprit": "backup", "resource": "/data/ledger", "summary": nil, "service": "payments", "host": "node-1",
		"trace_id": local.trace.String(), "span_id": local.parent.String(),
		"path": row{step("net.peer", 98), step("lock.file", 95), step("disk.sync", 90)},
	}}, db.ask(cypher.RootCause("payment", "1")))
	for id, want := range map[string][]row{
		"remote":    {{row{"net.peer", "cpu.throttled"}, "node-2", row{step("cpu.throttled", 80)}}},
		"slow link": {{row{"net.peer"}, "node-1", row{}}},
		"unwatched": {{row{"disk.io"}, "node-2", row{}}},
		"own":       {{row{"cpu.user"}, "node-1", row{}}},
		"twice":     {{row{"sleep"}, "node-1", row{}}},
		"quick":     nil,
		"absent":    nil,
	} {
		assert.Equal(t, want, pick(db.ask(cypher.RootCause("payment", id)), "chain", "host", "path"), id)
	}
	db.requireNoScan(cypher.RootCause("payment", "1"))
}

func delayedBy(t *testing.T, db database) {
	s := newScene(recently)
	s.payment(1, "node-1")
	report := s.newTrace().on("reports", "node-2").span("report", 80)
	report.cause("lock.file", 30, culprit("backup", 10)).cause("lock.futex", 25, culprit("backup", 10))
	report.cause("disk.io", 20, culprit("backup", 11))
	s.at = recently.Add(time.Minute)
	s.payment(2, "node-1")
	db.write(s)

	ask := func(c cypher.Culprit, limit int) []row {
		return pick(db.ask(cypher.DelayedBy(c, recently, recently.Add(time.Minute), limit)), "name", "delay_ms", "business_event")
	}
	write, pay := row{"write ledger", 95.0, "ledger_write/L1"}, row{"POST /payments", 90.0, "payment/1"}
	assert.Equal(t, []row{write, pay, {"report", 50.0, nil}}, ask(cypher.Culprit{Name: "backup"}, 10), "a wait inside another counts once")
	assert.Equal(t, []row{write}, ask(cypher.Culprit{Name: "backup"}, 1))
	assert.Equal(t, []row{write, pay}, ask(cypher.Culprit{Name: "backup", Host: "node-1"}, 10))
	assert.Equal(t, []row{{"report", 20.0, nil}}, ask(cypher.Culprit{Name: "backup", PID: 11}, 10))
	assert.Equal(t, []row{{"write ledger", 98.0, "ledger_write/L1"}}, ask(cypher.Culprit{Name: "ledgerdb"}, 10), "the middle of a chain")
	assert.Empty(t, ask(cypher.Culprit{Name: "payments"}, 10))
}

func topCauses(t *testing.T, db database) {
	s := payments(recently, 1, 2)
	s.newTrace().span("pay", 100, verdict(95, "net.peer")).span("call", 96, verdict(95, "net.peer")).
		on("ledger", "node-2").span("serve", 94, verdict(80, "cpu.throttled"))
	s.newTrace().span("render", 100, verdict(50, "cpu.user")).span("no verdict", 45).span("read", 41, verdict(40, "disk.io"))
	s.at = recently.Add(time.Minute)
	s.payment(3, "node-1")
	db.write(s)

	assert.Equal(t, []row{
		{"disk.sync", 180.0, int64(2), row{"backup"}},
		{"cpu.throttled", 80.0, int64(1), row{}},
		{"cpu.user", 50.0, int64(1), row{}},
		{"disk.io", 40.0, int64(1), row{}},
		{"net.peer", 15.0, int64(1), row{}},
	}, pick(db.ask(cypher.TopCauses(recently, recently.Add(time.Minute))), "root_cause", "impact_ms", "traces", "culprits"))
}
