package neo4j

import (
	"context"
	"slices"
	"time"
)

// Expire deletes the rows that began before a time, and then the shared nodes that only those rows
// used. It works in small transactions, so that writers can take the lock in between.
func (g *Graph) Expire(ctx context.Context, before time.Time) error {
	for _, l := range slices.Concat(rowLabels, sharedLabels) {
		cypher := statement("expire", "LABEL", string(l), "CLOCK", l.timeProperty())
		for more := true; more; {
			err := g.transactLocked(ctx, func(run runFunc) error {
				records, err := run(cypher, map[string]any{"before": before.In(utc), "most": rowsPerTransaction})
				more = err == nil && records[0].Values[0] == int64(rowsPerTransaction)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
