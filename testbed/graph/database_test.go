package graph

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	bolt "github.com/neo4j/neo4j-go-driver/v6/neo4j"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/storage/neo4j"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/testbed/internal/cypher"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

// database is the shared server as one test sees it.
type database struct {
	tb     testing.TB
	server *servers.Server
	graph  *neo4j.Graph
	driver bolt.Driver
}

func connect(tb testing.TB, server *servers.Server) database {
	g, err := neo4j.Open(neo4j.Options{
		URI: server.URL, Username: servers.Neo4jUser, Password: servers.Neo4jPassword, MaxProcesses: 1000, MaxResources: 1000,
	})
	require.NoError(tb, err)
	driver, err := bolt.NewDriver(server.URL, bolt.BasicAuth(servers.Neo4jUser, servers.Neo4jPassword, ""))
	require.NoError(tb, err)
	tb.Cleanup(func() {
		_ = g.Close(context.Background())
		_ = driver.Close(context.Background())
	})
	return database{tb, server.For(tb), g, driver}
}

// run retries on a connection that a kill has broken.
func (db database) run(statement string, parameters map[string]any) *bolt.EagerResult {
	db.tb.Helper()
	result, err := bolt.ExecuteQuery(context.Background(), db.driver, statement, parameters, bolt.EagerResultTransformer)
	require.NoError(db.tb, err)
	return result
}

func (db database) column(statement string) (values []any) {
	db.tb.Helper()
	for _, record := range db.run(statement, nil).Records {
		values = append(values, record.Values[0])
	}
	return values
}

func (db database) count(pattern string) int {
	db.tb.Helper()
	return int(db.column("MATCH " + pattern + " RETURN count(*)")[0].(int64))
}

func (db database) transactions() int {
	db.tb.Helper()
	return int(db.column("MATCH (n:UnderspanSchema) RETURN n.transactions")[0].(int64))
}

func (db database) clear() { db.run("MATCH (n) WHERE NOT n:UnderspanSchema DETACH DELETE n", nil) }

func (db database) write(s *scene) {
	db.tb.Helper()
	for _, b := range []*rows.Batch{rows.FromTraces(s.traces), rows.FromLogs(s.logs)} {
		require.NoError(db.tb, db.graph.Write(db.tb.Context(), b))
		require.Empty(db.tb, b.Refused)
	}
}

func (db database) ask(q cypher.Query) []map[string]any {
	db.tb.Helper()
	return cypher.Rows(db.run(q.Cypher, q.Parameters).Records)
}

// snapshot lists every node and relationship with its properties.
func (db database) snapshot() (lines []string) {
	db.tb.Helper()
	for _, value := range db.column(`MATCH (n) WHERE NOT n:UnderspanSchema RETURN [labels(n), properties(n)] AS item
		UNION ALL MATCH (a)-[r]->(b) RETURN [labels(a), a.key, type(r), properties(r), labels(b), b.key] AS item`) {
		line, err := json.Marshal(value)
		require.NoError(db.tb, err)
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

// requirePayments checks that the graph holds that many, whole and once, and no more.
func (db database) requirePayments(n int) {
	db.tb.Helper()
	for pattern, each := range map[string]int{
		"(:Span)": spansOfPayment, "(:Cause)": causesOfPayment, "(:KernelEvent)": eventsOfPayment, "(:BusinessEvent)": 2,
		"()-[:DELAYED]->()": causesOfPayment, "()-[:EVIDENCE_FOR]->()": eventsOfPayment, "()-[:CHILD_OF]->()": 1,
		"()-[:PART_OF]->()": 2, "()-[:TRIGGERED]->()": 1, "()-[:RAN_IN]->()": 6, "()-[:CULPRIT_OF]->()": 6,
		"()-[:RESOURCE_OF]->()": 6, "({placeholder: true})": 0,
	} {
		require.Equal(db.tb, n*each, db.count(pattern), pattern)
	}
}

func (db database) awaitPayments(n int) {
	db.tb.Helper()
	await(db.tb, "every row", func() bool {
		return db.count("(n:Span|Cause|KernelEvent) WHERE n.placeholder IS NULL") >= n*(spansOfPayment+causesOfPayment+eventsOfPayment)
	})
	db.settle()
	db.requirePayments(n)
}

// settle waits for the writers' lock, since a reader can see part of a commit that is being applied.
func (db database) settle() {
	db.run("MATCH (n:UnderspanSchema) SET n.transactions = n.transactions + 0", nil)
}

// requireNoScan profiles a query, which must start from an index and touch little.
func (db database) requireNoScan(q cypher.Query) {
	db.tb.Helper()
	var hits int64
	var visit func(bolt.ProfiledPlan)
	visit = func(step bolt.ProfiledPlan) {
		require.NotContains(db.tb, step.Operator(), "Scan")
		hits += step.DbHits()
		for _, child := range step.Children() {
			visit(child)
		}
	}
	visit(db.run("PROFILE "+q.Cypher, q.Parameters).Summary.Profile())
	require.Less(db.tb, hits, int64(500))
}

func await(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(harness.MaxWait); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(tb, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}
