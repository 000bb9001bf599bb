package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/present/compare"
	doc "github.com/underspan/underspan/internal/present/document"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
)

// maxRows bounds the rows of a table.
const maxRows = 15

func signed(ms float64) string {
	if ms >= 0.005 {
		return "+" + units.Readable(ms)
	}
	return units.Readable(ms)
}

func share[N int | float64](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// percent never rounds to none or to all.
func percent[N int | float64](part, whole N) string {
	switch p := 100 * share(part, whole); {
	case p > 0 && p < 1:
		return "<1%"
	case p > 99 && p < 100-1e-6:
		return ">99%"
	default:
		return fmt.Sprintf("%.0f%%", p)
	}
}

func number(n int) string { return humanize.Comma(int64(n)) }

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func operation(k compare.Key) doc.Text {
	if k.Service == "" {
		return doc.Name(k.Name)
	}
	return doc.Line(doc.Name(k.Name), " in ", doc.Name(k.Service))
}

// optional is [doc.Name], but empty for an empty name.
func optional(name string) doc.Text {
	if name == "" {
		return nil
	}
	return doc.Name(name)
}

// some lists the first few names.
func some(names []string, separator string, limit int) (t doc.Text) {
	for n, name := range names[:min(len(names), limit)] {
		if n > 0 {
			t = doc.Line(t, separator)
		}
		t = doc.Line(t, doc.Name(name))
	}
	if len(names) > limit {
		t = doc.Line(t, " and ", number(len(names)-limit), " more")
	}
	return t
}

// addTable adds a table cut to limit rows, and says how many rows are left out.
func addTable(d *doc.Document, title string, t *doc.Table, limit int) {
	left := len(t.Rows) - limit
	t.Rows = t.Rows[:min(len(t.Rows), limit)]
	if title != "" && len(t.Rows) > 0 {
		d.Add(doc.Block{Subheading: doc.Line(title)})
	}
	d.Add(doc.Block{Table: t})
	if left > 0 {
		d.Add(doc.Block{Paragraph: doc.Line(units.Plural(left, "more row"), " left out.")})
	}
}

func addList(d *doc.Document, list []doc.Text) {
	if len(list) > 0 {
		d.Add(doc.Block{List: list})
	}
}

func describe(f store.SpanFilter) (t doc.Text) {
	if name := f.Fields.GetName(); name != "" {
		t = doc.Line(t, " named ", doc.Name(name))
	}
	if service := f.Fields.GetService(); service != "" {
		t = doc.Line(t, " in service ", doc.Name(service))
	}
	if f.From != store.Always.From {
		t = doc.Line(t, " from ", source.Format(f.From))
	}
	if f.To != store.Always.To {
		t = doc.Line(t, " before ", source.Format(f.To))
	}
	if t != nil {
		t[0].Text = t[0].Text[1:]
	}
	return t
}

func (s *survey) period() string {
	from, to := source.Format(s.first), source.Format(s.last)
	if day := len("2006-01-02 "); from[:day] == to[:day] {
		to = to[day:]
	}
	return from + " to " + to
}
