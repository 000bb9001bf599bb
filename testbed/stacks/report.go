package stacks

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// WriteTables writes each cell, the totals and the calibration as plain text.
func (score Score) WriteTables(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	const classNames = "right\tshallow\tunknown\twrong"
	fmt.Fprintf(w, "stack\tincident\tentry\t%s\tclient\t%s\tunaccounted\twrapping\tcrowded\tCPUs\n", classNames, classNames)
	for _, c := range score.Cells {
		fmt.Fprintf(w, "%s\t%s", c.Stack.Name, c.Incident)
		for _, graded := range c.Graded {
			var counts [classes]int
			for _, g := range graded {
				counts[g.Class]++
			}
			fmt.Fprintf(w, "\t%d\t%s\t%s\t%s\t%s", len(graded), count(counts[Right]), count(counts[Shallow]), count(counts[Unknown]), count(counts[Wrong]))
		}
		fmt.Fprintf(w, "\t%s\t%s\t%s\t%.0f%%\n", count(c.Unaccounted), count(c.Wrapping), count(c.Crowded), 100*c.Busy)
	}
	for _, set := range score.sets() {
		fmt.Fprintf(w, "\n%s set\tentry\t%s\tclient\t%s\n", set.name, classNames, classNames)
		for _, in := range Incidents {
			writeTotal(w, in.Name, where(set.cells, func(c Cell) bool { return c.Incident == in.Name }))
		}
		for _, s := range Stacks {
			writeTotal(w, "on "+s.Name, where(set.cells, func(c Cell) bool { return c.Stack.Name == s.Name }))
		}
		writeTotal(w, "all", set.cells)
		fmt.Fprintf(w, "\nconfidence, %s set\tspans\tmean\tnot wrong\tright\n", set.name)
		for _, b := range calibrate(set.cells) {
			fmt.Fprintf(w, "%.2f to %.2f\t%d\t%s\t%s\t%s\n", b.from, b.to, b.spans, percent(b.confidence), percent(b.notWrong), percent(b.right))
		}
	}
	return w.Flush()
}

func count(n int) string {
	if n == 0 {
		return "."
	}
	return fmt.Sprint(n)
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func writeTotal(w io.Writer, name string, cells []Cell) {
	if len(cells) == 0 {
		return
	}
	for kind := range kinds {
		name += "\t" + strings.Join(columns(sharesOf(cells, kind)), "\t")
	}
	fmt.Fprintln(w, name)
}

// columns are the number of spans, and the share of each class.
func columns(s Shares) []string {
	texts := []string{fmt.Sprint(s.Spans)}
	for _, share := range s.Of {
		texts = append(texts, percent(share))
	}
	return texts
}

// WriteVerdicts writes each cell's distinct verdicts that are not right, the commonest first, with an example of each.
// Each case of a defect comes before them.
func (score Score) WriteVerdicts(w io.Writer) {
	for _, each := range score.cases {
		fmt.Fprintln(w, "defect:", each)
	}
	for _, c := range score.Cells {
		for kind, graded := range c.Graded {
			alike := map[string][]Graded{}
			for _, g := range graded {
				if g.Class != Right {
					text := fmt.Sprintf("%s %s; truth %q", g.Class, g.Verdict, g.Faults)
					alike[text] = append(alike[text], g)
				}
			}
			if len(alike) > 0 {
				fmt.Fprintf(w, "%s %s, %d %s spans\n", c.Stack.Name, c.Incident, len(graded), Kind(kind))
			}
			for _, text := range slices.SortedFunc(maps.Keys(alike), func(a, b string) int {
				return cmp.Or(len(alike[b])-len(alike[a]), strings.Compare(a, b))
			}) {
				fmt.Fprintf(w, "%5d %s\n        %s\n", len(alike[text]), text, identify(alike[text][0].Span))
			}
		}
	}
}

// WriteMarkdown writes the tables for the docs: the entry spans that are right by incident and stack, the totals, and
// the calibration.
func (score Score) WriteMarkdown(w io.Writer) {
	row := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	header := func(cells ...string) {
		row(cells...)
		fmt.Fprintf(w, "|%s\n", strings.Repeat("---|", len(cells)))
	}
	for _, set := range score.sets() {
		var names []string
		for _, c := range set.cells {
			names = append(names, c.Stack.Name)
		}
		names = slices.Compact(names)
		byStack := func(title string, cells []Cell) {
			texts := []string{title}
			for _, name := range names {
				texts = append(texts, rightAndWrong(sharesOf(where(cells, func(c Cell) bool { return c.Stack.Name == name }), Entry)))
			}
			row(texts...)
		}
		header(append([]string{"Entry spans right, " + set.name + " set"}, names...)...)
		for _, in := range Incidents {
			if cells := where(set.cells, func(c Cell) bool { return c.Incident == in.Name }); len(cells) > 0 {
				byStack("`"+in.Name+"`", cells)
			}
		}
		byStack("All", set.cells)
		fmt.Fprintln(w)
	}
	header("Set", "Kind", "Spans", "Right", "Shallow", "Unknown", "Wrong")
	for _, set := range score.sets() {
		for kind := range kinds {
			row(append([]string{set.name, kind.String()}, columns(sharesOf(set.cells, kind))...)...)
		}
	}
	fmt.Fprintln(w)
	header("Set", "Confidence", "Spans", "Mean confidence", "Not wrong", "Right")
	for _, set := range score.sets() {
		for _, b := range calibrate(set.cells) {
			row(set.name, fmt.Sprintf("%.2f to %.2f", b.from, b.to), fmt.Sprint(b.spans), percent(b.confidence), percent(b.notWrong), percent(b.right))
		}
	}
}

func rightAndWrong(s Shares) string {
	switch {
	case s.Spans == 0:
		return ""
	case s.Of[Wrong] > 0:
		return fmt.Sprintf("%.0f%% (%s wrong)", 100*s.Of[Right], percent(s.Of[Wrong]))
	}
	return fmt.Sprintf("%.0f%%", 100*s.Of[Right])
}
