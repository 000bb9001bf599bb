// Package cypher has the queries that docs/neo4j.md gives to users, and runs them for tests.
package cypher

import (
	"context"
	_ "embed"
	"time"

	"github.com/neo4j/neo4j-go-driver/v6/neo4j"
)

var (
	//go:embed root_cause.cypher
	rootCause string
	//go:embed delayed_by.cypher
	delayedBy string
	//go:embed top_causes.cypher
	topCauses string
)

// utc is named "Offset" so that the driver sends a numeric offset, as the stored times have.
var utc = time.FixedZone("Offset", 0)

// Query is Cypher that only reads, with its parameters.
type Query struct {
	Cypher     string
	Parameters map[string]any
}

// RootCause asks why a business event was slow. The answer has one row, or none.
func RootCause(event, id string) Query {
	return Query{rootCause, map[string]any{"event": event, "id": id}}
}

// Culprit is a process's name, and may be narrowed to a host or a pid.
type Culprit struct {
	Name, Host string
	PID        uint32
}

// DelayedBy asks for up to limit spans that a process delayed in a window, the worst first.
func DelayedBy(c Culprit, from, to time.Time, limit int) Query {
	parameters := map[string]any{
		"name": c.Name, "host": nil, "pid": nil, "from": from.In(utc), "to": to.In(utc), "limit": limit,
	}
	if c.Host != "" {
		parameters["host"] = c.Host
	}
	if c.PID != 0 {
		parameters["pid"] = c.PID
	}
	return Query{delayedBy, parameters}
}

// TopCauses asks what each root cause cost the spans that began in a window, the costliest first.
func TopCauses(from, to time.Time) Query {
	return Query{topCauses, map[string]any{"from": from.In(utc), "to": to.In(utc)}}
}

// Ask makes one attempt at a query, and returns its rows, each by the names of its columns.
func Ask(ctx context.Context, driver neo4j.Driver, q Query) ([]map[string]any, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	session := driver.NewSession(ctx, neo4j.SessionConfig{AccessMode: neo4j.AccessModeRead})
	defer session.Close(ctx)
	result, err := session.Run(ctx, q.Cypher, q.Parameters)
	if err != nil {
		return nil, err
	}
	records, err := result.Collect(ctx)
	return Rows(records), err
}

// Rows gives each record by the names of its columns.
func Rows(records []*neo4j.Record) (rows []map[string]any) {
	for _, record := range records {
		rows = append(rows, record.AsMap())
	}
	return rows
}
