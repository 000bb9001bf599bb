package terminal

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/storage/rows"
)

// node is an application's span in its trace, or a kernel span in that span's graph.
type node struct {
	explained.Span
	depth  int
	kernel []node // each kernel span before its children
}

// arrange puts a trace's spans in the order of a waterfall. A span that was sent
// twice counts once; a span whose parent is missing, or in a cycle, becomes a root.
func arrange(spans []explained.Span) []node {
	spans = slices.Clone(spans)
	slices.SortStableFunc(spans, func(a, b explained.Span) int { return cmp.Compare(a.StartTimestamp(), b.StartTimestamp()) })
	type identity struct {
		id    pcommon.SpanID
		start pcommon.Timestamp
	}
	known, seen := map[pcommon.SpanID]bool{}, map[identity]bool{}
	children := map[pcommon.SpanID][]int{}
	visited := make([]bool, len(spans))
	for i, s := range spans {
		if me := (identity{s.SpanID(), s.StartTimestamp()}); seen[me] {
			visited[i] = true
		} else {
			seen[me], known[s.SpanID()] = true, !s.SpanID().IsEmpty()
			children[s.ParentSpanID()] = append(children[s.ParentSpanID()], i)
		}
	}
	var nodes []node
	var graph func(list []node, parent pcommon.SpanID, depth int) []node
	graph = func(list []node, parent pcommon.SpanID, depth int) []node {
		for _, i := range children[parent] {
			if spans[i].IsKernel && !visited[i] && known[parent] {
				visited[i] = true
				list = graph(append(list, node{Span: spans[i], depth: depth}), spans[i].SpanID(), depth+1)
			}
		}
		return list
	}
	var visit func(i, depth int)
	visit = func(i, depth int) {
		if visited[i] || spans[i].IsKernel {
			return
		}
		visited[i], nodes = true, append(nodes, node{Span: spans[i], depth: depth, kernel: graph(nil, spans[i].SpanID(), 0)})
		if known[spans[i].SpanID()] {
			for _, child := range children[spans[i].SpanID()] {
				visit(child, depth+1)
			}
		}
	}
	for i, s := range spans {
		if !known[s.ParentSpanID()] {
			visit(i, 0)
		}
	}
	for i := range spans {
		visit(i, 0)
	}
	return nodes
}

// WriteJSON writes one trace as an object. Each span has Underspan's attributes under
// their own names.
func WriteJSON(w io.Writer, id pcommon.TraceID, spans []explained.Span) error {
	list := []map[string]any{}
	for _, n := range arrange(spans) {
		object, kernel := fields(n.Span), []map[string]any{}
		for _, child := range n.kernel {
			kernel = append(kernel, fields(child.Span))
		}
		object["service"], object["kernel_spans"] = n.Service, kernel
		list = append(list, object)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	trace := map[string]any{"trace_id": id.String(), "spans": list}
	if x := across(spans); x != nil {
		trace["across"] = acrossFields(x)
	}
	return encoder.Encode(trace)
}

func fields(s explained.Span) map[string]any {
	object := map[string]any{
		"name":           s.Name(),
		"span_id":        s.SpanID().String(),
		"parent_span_id": s.ParentSpanID().String(),
		"start_time":     s.StartTimestamp().AsTime(),
		"duration_ms":    units.Milliseconds(s.Duration()),
	}
	for key, value := range s.Attributes().All() {
		if !rows.IsOurs(key) {
			continue
		}
		// JSON has no NaN or infinity, which may lie at any depth of a value.
		if encoded, err := json.Marshal(value.AsRaw()); err == nil {
			object[key] = json.RawMessage(encoded)
		}
	}
	return object
}
