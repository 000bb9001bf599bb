package graph

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	bolt "github.com/neo4j/neo4j-go-driver/v6/neo4j"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/cypher"
)

var save = flag.String("save", "", "write a sample of the current graph to this file")

// Every release must answer from testdata/format1.cypher, and know its nodes when their rows come again.
func firstFormat(t *testing.T, db database) {
	next := lastID.Swap(1 << 40)
	payment := payments(time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC), 1, 1)
	lastID.Store(next)
	if *save != "" {
		db.write(payment)
		require.NoError(t, os.WriteFile(*save, []byte(db.dump()), 0o644))
		return
	}
	script, err := os.ReadFile("testdata/format1.cypher")
	require.NoError(t, err)
	require.NoError(t, db.graph.Prepare(t.Context()))
	db.run(string(script), nil)
	assert.Equal(t, []row{{"disk.sync", row{"net.peer", "lock.file", "disk.sync"}, "backup", "/data/ledger"}},
		pick(db.ask(cypher.RootCause("payment", "1")), "root_cause", "chain", "culprit", "resource"))
	nodes := db.count("()")
	db.write(payment)
	db.requirePayments(1)
	assert.Equal(t, nodes, db.count("()"))
}

// dump is one statement that makes the graph again, but for its schema.
func (db database) dump() string {
	var parts []string
	names := map[string]string{}
	for i, value := range db.column("MATCH (n) WHERE NOT n:UnderspanSchema RETURN n ORDER BY labels(n), n.key") {
		n := value.(bolt.Node)
		names[n.ElementId] = fmt.Sprint("n", i)
		parts = append(parts, fmt.Sprintf("(n%d:%s %s)", i, strings.Join(n.Labels, ":"), literal(n.Props)))
	}
	for _, value := range db.column("MATCH (a)-[r]->(b) RETURN r ORDER BY type(r), a.key, b.key") {
		r := value.(bolt.Relationship)
		parts = append(parts, fmt.Sprintf("(%s)-[:%s %s]->(%s)", names[r.StartElementId], r.Type, literal(r.Props), names[r.EndElementId]))
	}
	return "CREATE\n" + strings.Join(parts, ",\n") + "\n"
}

func literal(value any) string {
	var items []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, "`"+key+"`: "+literal(value[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range value {
			items = append(items, literal(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		return strconv.Quote(value)
	case float64:
		return fmt.Sprintf("toFloat(%v)", value)
	case time.Time:
		return fmt.Sprintf("datetime(%q)", value.Format(time.RFC3339Nano))
	default:
		return fmt.Sprint(value)
	}
}
