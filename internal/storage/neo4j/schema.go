package neo4j

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/neo4j/neo4j-go-driver/v6/neo4j"
)

// Version is the current version of the graph's schema.
const Version = 1

// ErrNewerSchema says that a later release has written to the database.
var ErrNewerSchema = errors.New("the graph's schema is newer than this release's")

var errNoSchema = errors.New("the graph's schema has been deleted, and will be made again")

// Prepare makes the constraints and indexes, unless it has done so since the last
// failure. Write and Expire call it.
func (g *Graph) Prepare(ctx context.Context) error { return g.gate.Ready(ctx) }

func (g *Graph) createSchema(ctx context.Context) error {
	var indexes []string
	// Neo4j keeps changes of schema and of data in separate transactions.
	for _, step := range []func(runFunc) error{
		func(run runFunc) error {
			if err := checkVersion(run(statement("version"), nil)); !errors.Is(err, errNoSchema) {
				return err
			}
			return nil
		},
		func(run runFunc) error {
			for line := range strings.Lines(statement("schema")) {
				indexes = append(indexes, strings.Fields(line)[2])
				if _, err := run(line, nil); err != nil {
					return err
				}
			}
			return nil
		},
		func(run runFunc) error {
			_, err := run(statement("stamp"), map[string]any{"indexes": indexes, "version": Version})
			return err
		},
	} {
		if err := g.transact(ctx, step); err != nil {
			return explain(err)
		}
	}
	return nil
}

func checkVersion(records []*neo4j.Record, err error) error {
	switch {
	case err != nil:
		return err
	case len(records) == 0:
		return errNoSchema
	case records[0].Values[0] != int64(Version):
		return fmt.Errorf("%w: it has version %v, not %d; upgrade Underspan, or name another 'database'",
			ErrNewerSchema, records[0].Values[0], Version)
	}
	return nil
}

// transactLocked runs a write transaction that holds the lock on the whole graph.
func (g *Graph) transactLocked(ctx context.Context, work func(runFunc) error) error {
	if err := g.Prepare(ctx); err != nil {
		return err
	}
	locked := false
	err := g.transact(ctx, func(run runFunc) error {
		if err := checkVersion(run(statement("lock"), nil)); err != nil {
			return err
		}
		locked = true
		return work(run)
	})
	if locked && isRowError(err) {
		return rowError{err}
	}
	if err != nil {
		g.gate.Reset() // the server may come back with another database
	}
	return explain(err)
}
