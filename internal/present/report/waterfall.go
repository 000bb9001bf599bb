package report

import (
	"cmp"
	"slices"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/present/compare"
	doc "github.com/underspan/underspan/internal/present/document"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// step is a span or a wait.
type step struct {
	id              string
	start, duration int64
	// name and who are its row's first cells.
	name, who doc.Text
	span      *pb.Span
	edge      *pb.Edge
}

// waterfall is a table of what lies under a span. Siblings that would read alike share a row.
type waterfall struct {
	root     *pb.Span
	children map[string][]step
	table    *doc.Table
	under    map[string]bool
	used     [cause.States]bool
	left     int
}

func spanStep(s *pb.Span) step {
	return step{s.SpanId, s.StartTimeUnixNano, s.DurationNano, doc.Name(s.Name), optional(s.Service), s, nil}
}

// waterfall returns the ids of all that lies under the span.
func (r *report) waterfall(t *store.Trace, root *pb.Span) map[string]bool {
	w := waterfall{root: root, children: map[string][]step{}, under: map[string]bool{root.SpanId: true}}
	w.table = doc.NewTable("Span or wait", "Who, and on what", "#At", "#Time", "=When, and in what states")
	for _, s := range t.Spans {
		w.children[s.ParentSpanId] = append(w.children[s.ParentSpanId], spanStep(s))
	}
	for _, e := range t.Edges {
		w.children[e.ParentId] = append(w.children[e.ParentId], step{e.Id, e.StartTimeUnixNano, e.DurationNano, doc.Name(e.Name), waiter(e), nil, e})
	}
	w.visit([]step{spanStep(root)}, 0, true)
	r.Add(doc.Block{Table: w.table}, stateLegend(w.used))
	if w.left > 0 {
		r.Add(doc.Block{Paragraph: doc.Line(units.Plural(w.left, "minor row"), " left out.")})
	}
	return w.under
}

func (w *waterfall) visit(alike []step, depth int, shown bool) {
	shown = shown && w.row(alike, depth)
	if !shown {
		w.left += len(alike)
	}
	var children []step
	for _, s := range alike {
		for _, child := range w.children[s.id] {
			if !w.under[child.id] { // parent ids may make a cycle
				w.under[child.id], children = true, append(children, child)
			}
		}
	}
	slices.SortStableFunc(children, func(a, b step) int { return cmp.Compare(a.start, b.start) })
	var groups [][]step
	known := map[[2]string]int{}
	for _, child := range children {
		key := [2]string{child.name.String(), child.who.String()}
		if _, ok := known[key]; !ok {
			known[key], groups = len(groups), append(groups, nil)
		}
		groups[known[key]] = append(groups[known[key]], child)
	}
	for _, group := range groups {
		w.visit(group, depth+1, shown)
	}
}

// row adds one row for steps that read alike. It returns false if the table is full, or they are too minor to show.
func (w *waterfall) row(alike []step, depth int) bool {
	// The bars begin when the request arrived, which may be before its span.
	whole, sum, critical := rows.LatencyMs(w.root), 0.0, false
	at := func(s step) float64 { return float64(s.start-w.root.StartTimeUnixNano) / 1e6 }
	for _, s := range alike {
		sum, critical = sum+cmp.Or(s.edge.GetWeightMs(), float64(s.duration)/1e6), critical || s.edge.GetCritical()
	}
	if len(w.table.Rows) == 2*maxRows || sum < whole/50 && !critical && depth > 0 {
		return false
	}
	var bar []doc.Share
	for _, s := range alike {
		from := min(max(share(rows.QueuedMs(w.root)+at(s), whole), 0), 1) // another node's clock may put the step outside the root span
		if s.span != nil && rows.OmitsStates(s.span) {
			bar = append(bar, doc.Share{Label: "no states: " + units.Readable(durationOf(s.span)), From: from, Size: min(share(durationOf(s.span), whole), 1-from)})
			continue
		}
		var states [cause.States]float64
		if s.span != nil {
			states = compare.States(s.span)
		} else {
			state, _ := compare.StateOf(s.edge.Cause)
			states[state] = float64(s.duration) / 1e6
		}
		bar = append(bar, stateBar(states, from, whole, &w.used)...)
	}
	name := alike[0].name
	if len(alike) > 1 {
		name = doc.Line(name, " ×", number(len(alike)))
	}
	w.table.Row(doc.Cell{Text: name, Indent: min(depth, 8)}, alike[0].who, signed(at(alike[0])), units.Readable(sum), bar)
	return true
}

func waiter(e *pb.Edge) doc.Text {
	t := task(e.Task)
	if e.Resource != "" {
		t = doc.Line(t, " on ", doc.Name(e.Resource))
	}
	if other := task(e.Culprit); other != nil {
		t = doc.Line(t, " behind ", other)
	}
	return t
}
