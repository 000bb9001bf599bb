package graph

import (
	"testing"
	"time"

	"github.com/underspan/underspan/testbed/internal/servers"
)

// recently is well inside the default retention.
var recently = time.Now().Add(-time.Hour)

// TestGraph has one server for all its parts, since a start takes seconds.
func TestGraph(t *testing.T) {
	t.Parallel()
	ca, settings := certificate(t)
	server := servers.Neo4j(t, settings...)
	t.Run("down at start", func(t *testing.T) { downAtStart(t, connect(t, server)) })
	for _, part := range []struct {
		name string
		test func(*testing.T, database)
	}{
		{"root cause", rootCause},
		{"delayed by", delayedBy},
		{"top causes", topCauses},
		{"plans", plans},
		{"any order", anyOrder},
		{"many writers", manyWriters},
		{"text stays text", textStaysText},
		{"churn", churn},
		{"retention", retention},
		{"bad rows", badRows},
		{"trickle", trickle},
		{"wrong password", wrongPassword},
		{"first format", firstFormat},
		{"newer schema", newerSchema},
		{"deleted schema", deletedSchema},
		{"tls", func(t *testing.T, db database) { encryption(t, db, ca) }},
		{"kills", kills},
	} {
		t.Run(part.name, func(t *testing.T) {
			db := connect(t, server)
			db.server.Start()
			db.clear()
			part.test(t, db)
		})
	}
}
