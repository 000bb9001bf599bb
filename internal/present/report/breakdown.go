package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/present/compare"
	doc "github.com/underspan/underspan/internal/present/document"
)

// colours gives each chain the colour of the state of its first link, hatched if a costlier chain has that colour already.
func (t *tally) colours() map[chain]string {
	colours, used := map[chain]string{}, map[cause.State]int{}
	for _, name := range t.causes.ranked() {
		state, _ := compare.StateOf(name.links()[0])
		colours[name] = fmt.Sprint(state, " hatch", min(used[state], 3))
		used[state]++
	}
	return colours
}

func (r *report) chart() {
	const columns = 60
	ranked, colours := r.sum.causes.ranked(), r.sum.colours()
	const maxShown, others = 10, chain("others")
	if len(ranked) > maxShown {
		ranked = append(ranked[:maxShown], others)
	}
	step := (r.last-r.first)/columns + 1
	var sums [columns]map[chain]float64
	var totals [columns]float64
	for _, v := range r.sum.verdicts {
		n := (v.start - r.first) / step
		if sums[n] == nil {
			sums[n] = map[chain]float64{}
		}
		if c := v.cause.Value(); slices.Contains(ranked, c) {
			sums[n][c] += v.ms
		} else {
			sums[n][others] += v.ms
		}
		totals[n] += v.ms
	}
	top := slices.Max(totals[:])
	if top == 0 {
		return
	}
	chart := &doc.Chart{Title: fmt.Sprintf("What each cause cost, by when the %ss began. A column is %s.", r.noun, units.Readable(float64(step)/1e6)), Top: units.Readable(top)}
	for _, sum := range sums {
		var column []doc.Share
		from := 0.0
		for _, name := range ranked {
			if ms := sum[name]; ms > 0 {
				column = append(column, doc.Share{Label: doc.Line(name.text(), ": ", units.Readable(ms)).String(), Colour: colours[name], From: from, Size: ms / top})
				from += ms / top
			}
		}
		chart.Columns = append(chart.Columns, column)
	}
	layout := "15:04:05"
	if span := time.Duration(r.last - r.first); span > 24*time.Hour {
		layout = "Jan 2 15:04"
	} else if span < 10*time.Second {
		layout = "15:04:05.000"
	}
	for n := range int64(3) {
		chart.Ticks = append(chart.Ticks, time.Unix(0, r.first+(r.last-r.first)/2*n).UTC().Format(layout))
	}
	var legend []doc.Share
	for _, name := range ranked {
		legend = append(legend, doc.Share{Label: name.text().String(), Colour: colours[name]})
	}
	r.Add(doc.Block{Chart: chart}, doc.Block{Legend: legend})
}

func (r *report) breakdown() {
	r.Add(doc.Block{Heading: "Breakdown"})
	r.byCause()
	r.byState()
	r.byOperation()
	if total := r.slow.Total; total.Mean.Judged {
		r.Add(doc.Block{Subheading: doc.Line("Slow against normal")}, doc.Block{Paragraph: doc.Line("Each operation's slowest tenth, ", units.Plural(total.SpansAfter, "span"),
			" in all, against its faster half, of ", number(total.SpansBefore), ". Times are for each span. ", intervals)})
		r.Add(doc.Block{Table: changes("Normal", "Slow", []compare.Change{total.Mean}, total)})
		addList(r.Document, sampleNotes(total, " among the normal", " among the slow"))
	} else {
		r.gaps = append(r.gaps, doc.Line("There are too few spans to set the slow ones against the normal."))
	}
	if r.diff != nil {
		r.Add(doc.Block{Heading: "Against the baseline"})
		r.diff.write(r.Document)
	}
}

func (r *report) byCause() {
	spans, colours := "#"+capital(r.noun)+"s", r.sum.colours()
	t := doc.NewTable("Cause, from the wait down to the root", spans, "#Cost", "#Worst", "#Confidence", "#Of all time", "=")
	for _, name := range r.sum.causes.ranked() {
		c := r.sum.causes[name]
		bar := []doc.Share{{Label: units.Readable(c.ms), Colour: colours[name], Size: share(c.ms, r.sum.latency())}}
		t.Row(name.text(), number(c.spans), units.Readable(c.ms), units.Readable(c.worstMs), fmt.Sprintf("%.2f", c.confidence/float64(c.spans)), percent(c.ms, r.sum.latency()), bar)
	}
	addTable(r.Document, "By cause", t, maxRows)

	t = doc.NewTable("Culprit", "Cause", "Resource, in the worst case", spans, "#Cost")
	for _, b := range r.sum.culprits.ranked() {
		c := r.sum.culprits[b]
		t.Row(doc.Name(b.culprit), b.text(), optional(c.resource), number(c.spans), units.Readable(c.ms))
	}
	addTable(r.Document, "By culprit", t, maxRows)
}

func (r *report) byState() {
	var states []cause.State
	for state := range cause.State(cause.States) {
		if r.time.States[state] >= 0.005 || state == cause.Unattributed {
			states = append(states, state)
		}
	}
	slices.SortStableFunc(states, func(a, b cause.State) int { return cmp.Compare(r.time.States[b], r.time.States[a]) })
	t := doc.NewTable("State", "Meaning", "#Time", "#Of all time", "=")
	for _, state := range states {
		var only [cause.States]float64
		only[state] = r.time.States[state]
		t.Row(doc.Name(state.String()), state.Meaning(), units.Readable(only[state]), percent(only[state], r.sum.ms), stateBar(only, 0, r.sum.ms, &[cause.States]bool{}))
	}
	if ms := r.time.Unsampled; ms >= 0.005 {
		t.Row(doc.Name(compare.Unsampled), "In spans without states, of which the sample has none", units.Readable(ms), percent(ms, r.sum.ms), []doc.Share(nil))
	}
	addTable(r.Document, "By state", t, cause.States+1)
	if r.sum.queued > 0 {
		r.Add(doc.Block{Paragraph: doc.Line("Requests were also queued for ", units.Readable(r.sum.queued), " before their spans began. The causes count that time; the states and durations do not.")})
	}
	addList(r.Document, basisNotes(r.time.Basis, ""))
}

// stateBar lays states end to end, beginning at the share from of a bar that stands for whole milliseconds.
// It marks in used the states that it draws.
func stateBar(states [cause.States]float64, from, whole float64, used *[cause.States]bool) (bar []doc.Share) {
	for state, ms := range states {
		if size := min(share(ms, whole), 1-from); size >= 0.002 {
			name := cause.State(state).String()
			bar, used[state] = append(bar, doc.Share{Label: name + ": " + units.Readable(ms), Colour: name, From: from, Size: size}), true
			from += size
		}
	}
	return bar
}

func stateLegend(used [cause.States]bool) doc.Block {
	legend := []doc.Share{}
	for state, shown := range used {
		if shown {
			name := cause.State(state).String()
			legend = append(legend, doc.Share{Label: name, Colour: name})
		}
	}
	return doc.Block{Legend: legend}
}

func (r *report) byOperation() {
	t := doc.NewTable("Operation", "#Spans", "#Median", "#p95", "#All time", "Top root cause", "=Its time by state")
	var used [cause.States]bool
	for n, op := range compare.Sets(&compare.Set{}, &r.set).Operations { // the most time first
		var states [cause.States]float64
		for state := range states {
			if at := slices.IndexFunc(op.States, func(c compare.Change) bool { return c.Name == cause.State(state).String() }); at >= 0 && n < maxRows {
				states[state] = op.States[at].After
			}
		}
		var costliest doc.Text
		if roots := r.roots[op.Key]; len(roots) > 0 {
			costliest = doc.Name(slices.MaxFunc(slices.Sorted(maps.Keys(roots)), func(a, b string) int { return cmp.Compare(roots[a], roots[b]) }))
		}
		t.Row(operation(op.Key), number(op.SpansAfter), units.Readable(op.Median.After), units.Readable(op.P95.After), units.Readable(op.Mean.After*float64(op.SpansAfter)),
			costliest, stateBar(states, 0, op.Mean.After, &used))
	}
	addTable(r.Document, "By operation", t, maxRows)
	r.Add(stateLegend(used))

	t = doc.NewTable("Business event", "#Events", "#Missed", "Costliest cause", "#Its cost")
	for _, name := range slices.SortedFunc(maps.Keys(r.business), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.business[b].missed, r.business[a].missed), cmp.Compare(r.business[b].events, r.business[a].events), cmp.Compare(a, b))
	}) {
		b := r.business[name]
		if ranked := b.causes.ranked(); len(ranked) > 0 {
			t.Row(doc.Name(name), number(b.events), number(b.missed), ranked[0].text(), units.Readable(b.causes[ranked[0]].ms))
		} else {
			t.Row(doc.Name(name), number(b.events), number(b.missed), "", "")
		}
	}
	addTable(r.Document, "By business event", t, maxRows)
}
