package neo4j

import (
	"context"
	"slices"
	"time"
)

// Expire deletes the rows that began before a time, and then the nodes that only
// they used. It works in small transactions, between which the writers get their turns.
func (g *Graph) Expire(ctx context.Context, before time.Time) error {
	for _, l := range slices.Concat(rowLabels, sharedLabels) {
		cypher := statement("expire", "LABEL", string(l), "CLOCK", l.clock())
		for more := true; more; {
			err := g.change(ctx, func(run runFunc) error {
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
