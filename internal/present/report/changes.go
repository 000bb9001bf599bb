package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/present/compare"
	doc "github.com/underspan/underspan/internal/present/document"
)

const (
	intervals = "The intervals allow for drift in time, and for the number of comparisons."
	// maxDetailed is how many operations get a table of their own, and maxParts how many states, causes and culprits each has.
	maxDetailed, maxParts = 5, 4
)

// Document is the comparison for a person.
func (d *Diff) Document() *doc.Document {
	out := &doc.Document{Title: "Comparison", Subtitle: doc.Name(d.Before.Source)}
	if d.After.Source != d.Before.Source {
		out.Subtitle = doc.Line(out.Subtitle, " against ", doc.Name(d.After.Source))
	}
	d.write(out)
	return out
}

func (d *Diff) lead() doc.Text {
	if d.Judged == 0 {
		return doc.Line("Nothing can be judged: no operation has ", compare.MinSpans, " spans on both sides.")
	} else if len(d.Regressed) == 0 {
		return doc.Line("No regression in ", units.Plural(d.Judged, "operation"), ".")
	}
	op := d.Operations[0]
	c := op.Latency()[slices.IndexFunc(op.Latency(), func(c compare.Change) bool { return c.Exceeds(d.Rule.Share, d.Rule.Ms) })]
	t := doc.Line(number(len(d.Regressed)), " of ", units.Plural(d.Judged, "operation"), " regressed. The ", c.Name, " of ", operation(op.Key), " went from ", units.Readable(c.Before), " to ", units.Readable(c.After), ".")
	for _, sure := range []bool{true, false} {
		var grown doc.Text
		for n, list := range [][]compare.Change{op.States, op.Causes, op.Culprits} {
			if at := slices.IndexFunc(list, func(c compare.Change) bool {
				return c.Judged && c.Sure() == sure && c.Growth() > max(op.Mean.Growth()/4, 0)
			}); at >= 0 {
				grown = doc.Line(grown, ", ", parts[n], doc.Name(list[at].Name))
			}
		}
		if grown != nil && sure {
			return doc.Line(t, " What surely grew: ", grown[1:], ".")
		} else if grown != nil {
			return doc.Line(t, " What grew most, though not surely: ", grown[1:], ".")
		}
	}
	return t
}

var parts = []string{"state ", "root cause ", "culprit "}

// noticeable is the share by which an operation must surely have moved, to be called slower or faster.
const noticeable = 0.05

func isFaster(c compare.Change) bool { return c.Sure() && c.High < -noticeable*c.Before }

func (d *Diff) status(op *compare.Operation) doc.Text {
	switch {
	case op.SpansBefore == 0:
		return doc.Line("new")
	case op.SpansAfter == 0:
		return doc.Line("gone")
	case !op.Mean.Judged:
		return doc.Line("too few spans")
	case op.Exceeds(d.Rule.Share, d.Rule.Ms):
		return doc.Bold("REGRESSED")
	case op.Exceeds(noticeable, 0):
		return doc.Line("slower, not surely past the rule")
	case slices.ContainsFunc(op.Latency(), isFaster):
		return doc.Line("faster")
	case slices.ContainsFunc(op.Latency(), func(c compare.Change) bool { return c.Growth() > max(d.Rule.Share*c.Before, d.Rule.Ms) }):
		return doc.Line("may be slower")
	}
	return doc.Line("no sure change")
}

func (d *Diff) write(out *doc.Document) {
	sides := doc.NewTable("Side", "When", "#Spans", "#Failed", "#Joined")
	for n, s := range []*survey{d.before, d.after} {
		sides.Row([]string{"Before", "After"}[n], s.period(), number(s.set.Len()), number(s.all.failed), s.all.joinRate())
	}
	out.Add(doc.Block{Lead: d.lead()}, doc.Block{Table: sides})

	t := doc.NewTable("Operation", "#Spans", "#Median", "#Mean", "#p95", "Result")
	for _, op := range d.Operations {
		both := func(c compare.Change) string {
			before, after := units.Readable(c.Before), units.Readable(c.After)
			if op.SpansBefore == 0 {
				return after
			} else if op.SpansAfter == 0 {
				return before
			} else if strings.HasSuffix(after, " ms") {
				before = strings.TrimSuffix(before, " ms")
			}
			return before + " -> " + after
		}
		t.Row(operation(op.Key), number(op.SpansBefore)+" -> "+number(op.SpansAfter), both(op.Median), both(op.Mean), both(op.P95), d.status(op))
	}
	addTable(out, "", t, 3*maxRows)

	detailed := 0
	for _, op := range d.Operations {
		// With no regression, what moved by less is still of interest.
		shown := op.Exceeds(d.Rule.Share, d.Rule.Ms) || len(d.Regressed) == 0 && (op.Exceeds(noticeable, 0) || slices.ContainsFunc(op.Latency(), isFaster))
		if shown && detailed < maxDetailed {
			out.Add(doc.Block{Subheading: operation(op.Key)}, doc.Block{Table: changes("Before", "After", op.Latency(), op.Breakdown)})
			detailed++
			if detailed == 1 {
				d.writeStacks(out)
			}
		}
	}
	rule := doc.Line(fmt.Sprintf("A regression is a median, mean or p95 whose whole interval lies above both +%.4g%% and +%.4g ms. ", 100*d.Rule.Share, d.Rule.Ms), intervals)
	out.Add(doc.Block{List: append([]doc.Text{rule}, d.notes()...)})
}

func (d *Diff) notes() (notes []doc.Text) {
	if len(d.Rule.Ignored) > 0 {
		notes = append(notes, doc.Line("Time in ", some(d.Rule.Ignored, ", ", maxRows), " is taken out of every joined span, and by an estimate out of those without states."))
	}
	if len(d.Regressed) > 0 && len(d.Operations[0].States) > 0 && d.Operations[0].States[0].Name == cause.RunQueue.String() {
		notes = append(notes, doc.Line("What grew most is the wait for a CPU. If the culprit is no part of what is tested, `diff --ignore runqueue` takes it out."))
	}
	if left := len(d.Operations) - d.Judged; left > 0 {
		notes = append(notes, doc.Line("Not judged, with under ", compare.MinSpans, " spans on a side: ", units.Plural(left, "operation"), "."))
	}
	b, a := d.Before, d.After
	var all compare.Breakdown
	for _, op := range d.Operations {
		if op.Mean.Judged {
			all.BasisBefore.Add(op.BasisBefore)
			all.BasisAfter.Add(op.BasisAfter)
		}
	}
	notes = append(notes, sampleNotes(all, " before", " after")...)
	if toldB, toldA := b.Spans-b.Passed, a.Spans-a.Passed; min(toldB, toldA) > 0 && math.Abs(share(b.Joined, toldB)-share(a.Joined, toldA)) > 0.1 {
		notes = append(notes, doc.Line("The sides were not joined equally well, so states and causes may move for that reason alone."))
	}
	if math.Abs(share(b.Failed, b.Spans)-share(a.Failed, a.Spans)) > 0.05 {
		notes = append(notes, doc.Line("The sides did not fail equally often, and a request that fails may be quicker."))
	}
	for _, note := range append(d.before.losses(), d.after.losses()...) {
		if !slices.ContainsFunc(notes, func(t doc.Text) bool { return slices.Equal(t, note) }) {
			notes = append(notes, note)
		}
	}
	return notes
}

func changeTable(what, before, after string) *doc.Table {
	return doc.NewTable(what, "#"+before, "#"+after, "#Growth", fmt.Sprintf("#%.0f%% interval", 100*compare.Level), "#How sure")
}

func changeRow(t *doc.Table, name doc.Text, c compare.Change) {
	interval, sure := signed(c.Low)+" to "+signed(c.High), doc.Line("not sure")
	if !c.Judged {
		interval, sure = "", doc.Line("too few spans")
	} else if c.Sure() {
		sure = doc.Bold(fmt.Sprintf("%.4g%%", 100*c.Confidence))
	}
	t.Row(name, units.Readable(c.Before), units.Readable(c.After), signed(c.Growth()), interval, sure)
}

// moved returns the few changes that are largest in either direction, and at least a fiftieth of whole.
func moved[C interface{ Growth() float64 }](list []C, whole float64) []C {
	list = slices.DeleteFunc(slices.Clone(list), func(c C) bool { return math.Abs(c.Growth()) < max(whole/50, 0.005) })
	slices.SortStableFunc(list, func(a, b C) int { return cmp.Compare(math.Abs(b.Growth()), math.Abs(a.Growth())) })
	return list[:min(len(list), maxParts)]
}

func changes(before, after string, latency []compare.Change, b compare.Breakdown) *doc.Table {
	t := changeTable("Measure", before, after)
	for _, c := range latency {
		changeRow(t, doc.Line(c.Name), c)
	}
	for n, list := range [][]compare.Change{b.States, b.Causes, b.Culprits} {
		for _, c := range moved(list, max(b.Mean.Before, b.Mean.After)) {
			// A span has one verdict, so a cause that moves against the whole has most likely just been displaced.
			if n == 0 || c.Growth()*b.Mean.Growth() >= 0 {
				changeRow(t, doc.Line(parts[n], doc.Name(c.Name)), c)
			}
		}
	}
	return t
}

func (d *Diff) writeStacks(out *doc.Document) {
	if len(d.Stacks) == 0 {
		return
	}
	before, after, t := profile.Folded{}, profile.Folded{}, changeTable("Stack, innermost first", "Before", "After")
	for _, s := range d.Stacks {
		before.Add(s.Frames, s.Before)
		after.Add(s.Frames, s.After)
	}
	for _, s := range moved(d.Stacks, max(before.Total(), after.Total())) {
		changeRow(t, innermost(s.Frames), s.Change)
	}
	trim(before, after)
	var svg strings.Builder
	_ = profile.Flame{Title: "Its stacks, for each sampled span", Unit: "ms", Width: flameWidth}.WriteDifference(&svg, before, after) // a Builder cannot fail
	out.Add(doc.Block{SVG: svg.String()}, doc.Block{Table: t})
}
