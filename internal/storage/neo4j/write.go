package neo4j

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/underspan/underspan/internal/storage/rows"
)

// rowsPerTransaction bounds the server's memory for a write, and how long the lock is held.
const rowsPerTransaction = 1000

// Write adds the rows that the graph lacks, and leaves alone those that it has. It
// counts in the batch the rows that the server rejects. After an error, some rows may
// have been written.
func (g *Graph) Write(ctx context.Context, b *rows.Batch) error {
	all := entries(b)
	wanted := slices.DeleteFunc(slices.Clone(all), func(e *entry) bool { return g.rejected.Contains(e.identity()) })
	for part := range slices.Chunk(wanted, rowsPerTransaction) {
		if err := g.writeOrSplit(ctx, part); err != nil {
			return err
		}
	}
	for _, e := range all {
		if why, ok := g.rejected.Peek(e.identity()); ok {
			g.rejected.Remove(e.identity())
			b.Refuse(rows.Rejected)
			b.Rejection = why
		}
	}
	return nil
}

// writeOrSplit halves a part until the rows that the server rejects stand alone.
func (g *Graph) writeOrSplit(ctx context.Context, part []*entry) error {
	err := g.transactLocked(ctx, func(run runFunc) error { return g.write(run, part) })
	if !errors.As(err, &rowError{}) {
		return err
	}
	if e := part[0]; len(part) == 1 {
		// The server's message may quote a value of any length.
		g.rejected.Add(e.identity(), fmt.Errorf("%s %s: %.300s", e.label, e.key, err.Error()))
		return nil
	}
	for half := range slices.Chunk(part, (len(part)+1)/2) {
		if err := g.writeOrSplit(ctx, half); err != nil {
			return err
		}
	}
	return nil
}

// write makes the nodes of the entries, and the links of those that are new.
func (g *Graph) write(run runFunc, part []*entry) error {
	fresh, err := writeRows(run, part)
	if err != nil {
		return err
	}
	others := endpoints(fresh)
	overflowed := map[identity]bool{}
	for l, maxNodes := range map[label]int{processLabel: g.options.MaxProcesses, resourceLabel: g.options.MaxResources} {
		if err := limit(run, l, maxNodes, others, overflowed); err != nil {
			return err
		}
	}
	if err := writeEndpoints(run, others); err != nil {
		return err
	}
	return writeLinks(run, fresh, overflowed)
}

// writeRows writes the entries' own nodes, and returns the entries that the graph did not have
// before.
func writeRows(run runFunc, part []*entry) (fresh []*entry, err error) {
	lists, index := map[label][]any{}, make(map[identity]*entry, len(part))
	for _, e := range part {
		lists[e.label], index[e.identity()] = append(lists[e.label], e.properties), e
	}
	for l, list := range lists {
		records, err := run(statement("rows", "LABEL", string(l)), map[string]any{"rows": list})
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			key, _ := record.Values[0].(string)
			fresh = append(fresh, index[identity{l, key}])
		}
	}
	return fresh, nil
}

// endpoint is a node at one end of a link, with the start of the latest row that links to it.
type endpoint struct {
	node
	latest int64
}

type endpointSet map[identity]endpoint

func (s endpointSet) add(n node, start int64) {
	s[n.identity()] = endpoint{n, max(start, s[n.identity()].latest)}
}

// endpoints returns the nodes that the entries link to, other than the entries themselves.
func endpoints(fresh []*entry) endpointSet {
	set := endpointSet{}
	for _, e := range fresh {
		for _, l := range e.links {
			set.add(l.from, e.start)
			set.add(l.to, e.start)
		}
	}
	for _, e := range fresh {
		delete(set, e.identity())
	}
	return set
}

// limit enforces the cap on a label. It replaces the new nodes in set that exceed the cap with the
// overflow node, and marks them in overflowed.
func limit(run runFunc, l label, maxNodes int, set endpointSet, overflowed map[identity]bool) error {
	var keys []string
	for id := range set {
		if id.label == l {
			keys = append(keys, id.key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	absent, err := run(statement("absent", "LABEL", string(l)), map[string]any{"keys": keys})
	for i, record := range absent {
		held, _ := record.Values[0].(int64)
		if key, _ := record.Values[1].(string); int(held)+i >= maxNodes {
			id := identity{l, key}
			set.add(overflowNode(l), set[id].latest)
			delete(set, id)
			overflowed[id] = true
		}
	}
	return err
}

func writeEndpoints(run runFunc, set endpointSet) error {
	lists := map[label][]any{}
	for _, e := range set {
		p := maps.Clone(e.properties)
		p["key"], p[e.label.timeProperty()] = e.key, instant(e.latest)
		lists[e.label] = append(lists[e.label], p)
	}
	for l, list := range lists {
		name := "shared"
		if slices.Contains(rowLabels, l) {
			name = "placeholders"
		}
		if _, err := run(statement(name, "LABEL", string(l)), map[string]any{"rows": list}); err != nil {
			return err
		}
	}
	return nil
}

func writeLinks(run runFunc, fresh []*entry, overflowed map[identity]bool) error {
	type shape struct {
		from, to label
		kind     string
	}
	key := func(n node) string {
		if overflowed[n.identity()] {
			return overflow
		}
		return n.key
	}
	lists, none := map[shape][]any{}, properties{}
	for _, e := range fresh {
		for _, l := range e.links {
			if l.properties == nil {
				l.properties = none
			}
			s := shape{l.from.label, l.to.label, l.kind}
			lists[s] = append(lists[s], properties{"from": key(l.from), "to": key(l.to), "properties": l.properties})
		}
	}
	for s, list := range lists {
		// A new row has no links of its own yet, but two shared nodes may have one.
		verb := "CREATE"
		if slices.Contains(sharedLabels, s.from) && slices.Contains(sharedLabels, s.to) {
			verb = "MERGE"
		}
		cypher := statement("links", "SOURCE", string(s.from), "TARGET", string(s.to), "TYPE", s.kind, "VERB", verb)
		if _, err := run(cypher, map[string]any{"rows": list}); err != nil {
			return err
		}
	}
	return nil
}
