package neo4j

import (
	"context"
	"time"

	"github.com/neo4j/neo4j-go-driver/v6/neo4j"
)

// Query is Cypher that only reads, with its parameters.
type Query struct {
	Cypher     string
	Parameters map[string]any
}

// RootCause asks why a business event was slow. The answer has one row, or none.
func RootCause(event, id string) Query {
	return Query{file("queries/root_cause"), map[string]any{"event": event, "id": id}}
}

// Culprit is a process's name, and may be narrowed to a host or a pid.
type Culprit struct {
	Name, Host string
	PID        uint32
}

// DelayedBy asks for up to limit spans that a process delayed in a window, the worst first.
func DelayedBy(c Culprit, from, to time.Time, limit int) Query {
	parameters := map[string]any{
		"name": c.Name, "host": nil, "pid": positive(c.PID), "from": from.In(utc), "to": to.In(utc), "limit": limit,
	}
	if c.Host != "" {
		parameters["host"] = c.Host
	}
	return Query{file("queries/delayed_by"), parameters}
}

// TopCauses asks what each root cause cost the spans that began in a window, the costliest first.
func TopCauses(from, to time.Time) Query {
	return Query{file("queries/top_causes"), map[string]any{"from": from.In(utc), "to": to.In(utc)}}
}

// Ask returns a query's rows, each by the names of its columns.
func (g *Graph) Ask(ctx context.Context, q Query) (answer []map[string]any, err error) {
	err = g.transact(ctx, neo4j.AccessModeRead, func(run runFunc) error {
		records, err := run(q.Cypher, q.Parameters)
		for _, record := range records {
			answer = append(answer, record.AsMap())
		}
		return err
	})
	return answer, explain(err)
}
