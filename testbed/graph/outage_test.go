package graph

import (
	"cmp"
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/storage/neo4j"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/testbed/internal/servers"
)

func downAtStart(t *testing.T, db database) {
	p := export(t, db.server.URL, brisk)
	p.send(payments(recently, 1, 10))
	assert.Contains(t, p.awaitLog("Neo4j is not available"), "connection refused")
	p.awaitRetry()

	small := export(t, db.server.URL, brisk, keys{"sending_queue::queue_size": 20000, "sending_queue::batch::min_size": 1000})
	for id := range 100 {
		small.send(payments(recently, 100+id, 1)) // fails the test if the pipeline is told
	}
	small.awaitLog("The queue took no more")
	small.stop()

	db.server.Start()
	db.awaitPayments(10)
	assert.Len(t, db.column("SHOW CONSTRAINTS YIELD name"), 7)
	assert.Equal(t, row{int64(neo4j.Version)}, db.column("MATCH (n:UnderspanSchema) RETURN n.version"))
}

// The exporter's timeout is an hour, so only a shutdown that gives up by itself can end.
func TestShutdownGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	p := export(t, "bolt://"+listener.Addr().String(), brisk, keys{"timeout": "1h", "sending_queue::batch::min_size": 1000})
	for id := range 100 {
		p.send(payments(recently, id, 1))
	}
	stopped := make(chan struct{})
	go func() {
		p.stop()
		close(stopped)
	}()
	await(t, "the shutdown", func() bool {
		select {
		case <-stopped:
			return true
		default:
			return false
		}
	})
	assert.Positive(t, p.log.FilterMessageSnippet("Exporting failed").Len())
}

func wrongPassword(t *testing.T, db database) {
	const password = "not-yet-the-password"
	setPassword := func(to string) {
		db.run("CREATE OR REPLACE USER late SET PASSWORD $to CHANGE NOT REQUIRED", map[string]any{"to": to})
	}
	setPassword(servers.Neo4jPassword)
	p := export(t, db.server.URL, brisk, keys{"username": "late", "password": password})
	p.send(payments(recently, 1, 10))
	why := p.awaitLog("Neo4j refused the credentials")
	assert.Contains(t, why, "'password'")
	assert.NotContains(t, why, password)
	p.awaitRetry()
	assert.Zero(t, db.count("(:Span)"))

	setPassword(password)
	db.awaitPayments(10)
}

func newerSchema(t *testing.T, db database) {
	require.NoError(t, db.graph.Prepare(t.Context()))
	setVersion := func(to int) { db.run("MATCH (n:UnderspanSchema) SET n.version = $to", map[string]any{"to": to}) }
	setVersion(neo4j.Version + 1)
	defer setVersion(neo4j.Version)
	assert.ErrorIs(t, db.graph.Write(t.Context(), rows.FromTraces(payments(recently, 0, 1).traces)), neo4j.ErrNewerSchema, "a writer that was running")

	p := export(t, db.server.URL, brisk)
	p.send(payments(recently, 1, 10))
	assert.Contains(t, p.awaitLog("newer schema"), "it has version 2, not 1; upgrade Underspan")
	p.awaitRetry()
	assert.Empty(t, db.snapshot())

	setVersion(neo4j.Version)
	db.awaitPayments(10)
}

func deletedSchema(t *testing.T, db database) {
	p := export(t, db.server.URL, brisk, keys{"max_age": 0})
	p.send(payments(recently, 1, 1))
	db.awaitPayments(1)
	db.run("DROP CONSTRAINT underspan_span_key", nil)
	db.run("MATCH (n) DETACH DELETE n", nil)
	p.send(payments(recently, 2, 10))
	db.awaitPayments(10)
	assert.Len(t, db.column("SHOW CONSTRAINTS YIELD name"), 7)
}

// kills sends SIGKILL to the server as soon as it has a part of a burst.
func kills(t *testing.T, db database) {
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("UNDERSPAN_KILLS"), "1"))
	require.NoError(t, err, "UNDERSPAN_KILLS")
	p, sent := export(t, db.server.URL, brisk), 0
	send := func(n int) {
		p.send(payments(recently, sent, n))
		sent += n
	}
	for range rounds {
		before := db.count("(:Cause)")
		send(500)
		await(t, "the burst to begin", func() bool { return db.count("(:Cause)") > before })
		db.server.Kill()
		send(10)
		p.awaitRetry()
		db.server.Start()
		db.awaitPayments(sent)
	}
}
