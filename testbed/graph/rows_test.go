package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/testbed/internal/cypher"
)

// singles returns a batch for each row of a scene.
func singles(s *scene) (list []*rows.Batch) {
	b := rows.FromTraces(s.traces)
	for _, span := range b.Spans {
		list = append(list, &rows.Batch{Spans: []*pb.Span{span}})
	}
	for _, edge := range b.Edges {
		list = append(list, &rows.Batch{Edges: []*pb.Edge{edge}})
	}
	for _, event := range rows.FromLogs(s.logs).Events {
		list = append(list, &rows.Batch{Events: []*pb.Event{event}})
	}
	return list
}

func anyOrder(t *testing.T, db database) {
	s := payments(recently, 1, 1)
	db.write(s)
	db.requirePayments(1)
	lost := newScene(recently).newTrace().span("never sent", 50)
	lost.scene = s
	lost.span("first", 10)
	lost.span("second", 10)
	s.newTrace().event("sleep", 3)
	db.write(s)
	require.Equal(t, 1, db.count("({placeholder: true})"))
	want := db.snapshot()

	list := singles(s)
	slices.Reverse(list)
	for seed := range uint64(4) {
		db.clear()
		for _, b := range list {
			require.NoError(t, db.graph.Write(t.Context(), b))
		}
		require.Equal(t, want, db.snapshot(), "order %d", seed)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}

	db.clear()
	doubled := rows.FromTraces(s.traces)
	doubled.Spans, doubled.Edges = slices.Repeat(doubled.Spans, 2), slices.Repeat(doubled.Edges, 2)
	doubled.Events = slices.Repeat(rows.FromLogs(s.logs).Events, 2)
	require.NoError(t, db.graph.Write(t.Context(), doubled))
	require.Equal(t, want, db.snapshot(), "each row twice in one batch")
}

func manyWriters(t *testing.T, db database) {
	s := payments(recently, 1, 5)
	db.write(s)
	want := db.snapshot()
	db.clear()
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		g, list := connect(t, db.server).graph, singles(s)
		require.NoError(t, g.Prepare(t.Context()))
		rand.New(rand.NewPCG(seed/2, 0)).Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		writers.Go(func() {
			for _, b := range list {
				assert.NoError(t, g.Write(t.Context(), b))
			}
		})
	}
	writers.Wait()
	require.Equal(t, want, db.snapshot())
}

func textStaysText(t *testing.T, db database) {
	const text = "'\"`}) DETACH DELETE n // $rows LABEL \\u0027 \\ \n\x00 é😀"
	s := payments(recently, 1, 1)
	s.newTrace().on(text, text).span(text+"\xff", 50, business("payment", text), verdict(40, text), culprit(text, 4), resource(text))
	db.write(s)
	assert.Equal(t, []row{{text, text, text, text}}, pick(db.ask(cypher.RootCause("payment", text)), "root_cause", "culprit", "resource", "service"))
	assert.Equal(t, []row{{text + "\uFFFD"}},
		pick(db.ask(cypher.DelayedBy(cypher.Culprit{Name: text, Host: text}, recently, time.Now(), 10)), "name"))
	assert.Equal(t, spansOfPayment+1, db.count("(:Span)"))
}

func churn(t *testing.T, db database) {
	s := newScene(recently)
	for i := range 1000 {
		s.newTrace().span("reply", 9, verdict(8, "net.backpressure"), culprit("curl", 100+i), resource(fmt.Sprint("127.0.0.1:", 40000+i)))
	}
	db.write(s)
	assert.Equal(t, row{"curl"}, db.column("MATCH (n:Process) RETURN n.name"))
	assert.Equal(t, row{"127.0.0.1:*"}, db.column("MATCH (n:Resource) RETURN n.name"))

	p := export(t, db.server.URL, brisk, keys{"max_processes": 10, "max_resources": 20})
	s = newScene(recently)
	for i := range 200 {
		s.newTrace().span("call", 9, verdict(8, "net.peer"), culprit(fmt.Sprint("job-", i), 100), resource(fmt.Sprint("127.0.0.1:", 2000+i)))
	}
	p.send(s)
	await(t, "the spans", func() bool { return db.count("(:Span)") == 1200 })
	db.settle()
	assert.Equal(t, 10+1, db.count("(:Process)"))
	assert.Equal(t, 20+1, db.count("(:Resource)"))
	assert.Equal(t, 200-9, db.count("(:Process {name: '(other)'})-[:CULPRIT_OF]->(:Span)"))
	assert.Equal(t, 1200, db.count("(:Resource)-[:RESOURCE_OF]->(:Span)"))
	assert.Equal(t, 1, db.count("(:Process {name: '(other)'})-->({culprit: 'job-99'})"))
	assert.Equal(t, []row{{"call"}}, pick(db.ask(cypher.DelayedBy(cypher.Culprit{Name: "job-99"}, recently, time.Now(), 10)), "name"),
		"neither the cap nor a pid's reuse blurs the answer")
}

func retention(t *testing.T, db database) {
	young := payments(recently, 1, 1)
	db.write(young)
	want := db.snapshot()
	old := payments(recently.Add(-10*time.Hour), 2, 300)
	old.payment(1000, "a node that has gone")
	lost := newScene(recently).newTrace().span("never sent", 50)
	lost.scene = old
	lost.event("sleep", 3)
	db.write(old)

	before := db.transactions()
	require.NoError(t, db.graph.Expire(t.Context(), recently.Add(-time.Hour)))
	assert.Equal(t, want, db.snapshot())
	assert.Equal(t, 7, db.transactions()-before, "one for each label, and a second for the 1,204 causes")

	export(t, db.server.URL, keys{"max_age": "30m"})
	await(t, "the exporter to empty the graph", func() bool { return db.count("(n) WHERE NOT n:UnderspanSchema") == 0 })
}

func badRows(t *testing.T, db database) {
	db.run("CREATE CONSTRAINT a_users_own FOR (n:Span) REQUIRE n.summary IS UNIQUE", nil)
	defer db.run("DROP CONSTRAINT a_users_own", nil)
	s := payments(recently, 1, 10)
	long := strings.Repeat("x", 4096)
	s.newTrace().span("too long to index", 50, business(long, long))
	s.newTrace().span("first", 50, attributes{"causal.summary": "same"}, verdict(1, "sleep"))
	s.newTrace().span("second", 50, attributes{"causal.summary": "same"}, verdict(1, "sleep"))
	for _, s.at = range []time.Time{time.Unix(0, 0), recently.AddDate(1, 0, 0), recently.AddDate(-1, 0, 0)} {
		s.newTrace().span("odd time", 50)
	}
	s.at = recently
	s.payment(11, "node-1")

	p := export(t, db.server.URL, brisk)
	p.send(s)
	assert.Regexp(t, "^Span [0-9a-f/]+: .*ConstraintValidationFailed", p.awaitLog("left out: rejected"))
	await(t, "the events", func() bool { return db.count("(:KernelEvent)") == 11*eventsOfPayment })
	p.stop()
	assert.Equal(t, map[string]int64{rows.Rejected: 2, rows.BadTime: 2, rows.TooOld: 1}, p.refused())
	assert.Equal(t, row{"first"}, db.column("MATCH (n:Span {summary: 'same'}) WITH n, n.name AS name DELETE n RETURN name"))
	db.requirePayments(11)
}

// trickle has many sources send a little each, with no batch processor before the exporter.
func trickle(t *testing.T, db database) {
	require.NoError(t, db.graph.Prepare(t.Context()))
	before, began := db.transactions(), time.Now()
	p := export(t, db.server.URL, keys{"max_age": 0})
	var sources sync.WaitGroup
	for source := range 50 {
		sources.Go(func() {
			for i := range 3 {
				p.send(payments(recently, 3*source+i, 1))
				time.Sleep(200 * time.Millisecond)
			}
		})
	}
	sources.Wait()
	flushes := 1 + int(time.Since(began)/(5*time.Second))
	db.awaitPayments(150)
	assert.LessOrEqual(t, db.transactions()-before, 2*(flushes+1), "a flush of each pipeline, and one that the clock may split")
}
