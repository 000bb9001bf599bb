package graph

import (
	"slices"
	"strings"
	"testing"

	bolt "github.com/neo4j/neo4j-go-driver/v6/neo4j"
	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/testbed/internal/cypher"
)

// plans asks for each query's plan under statistics of many kinds. Neo4j keeps a plan while
// the graph grows, so a scan that was cheap when it was chosen does not stay so.
func plans(t *testing.T, db database) {
	check := func(state string) {
		for name, q := range map[string]cypher.Query{
			"root cause": cypher.RootCause("payment", "1"),
			"delayed by": cypher.DelayedBy(cypher.Culprit{Name: "backup"}, recently, recently, 1),
			"top causes": cypher.TopCauses(recently, recently),
		} {
			plan := db.run("CYPHER replan=force EXPLAIN "+q.Cypher, q.Parameters).Summary.Plan()
			assert.Empty(t, scans(plan), "%s, %s", name, state)
		}
	}
	sample := func() { db.run("CALL db.prepareForReplanning()", nil) }
	for _, n := range []int{1, 3, 100} {
		db.clear()
		sample()
		check("empty")
		db.write(payments(recently, 1, n))
		check("written since the indexes were sampled")
		sample()
		check("sampled")
		for _, label := range []string{"Cause", "Span", "BusinessEvent"} {
			db.run("MATCH (n:"+label+") DETACH DELETE n", nil)
			check("without any " + label)
		}
	}
}

// scans lists the steps of a plan that read a whole label, type or index.
func scans(step bolt.Plan) (found []any) {
	if strings.Contains(step.Operator(), "Scan") {
		found = append(found, step.Arguments()["Details"])
	}
	for _, child := range step.Children() {
		found = slices.Concat(found, scans(child))
	}
	return found
}
