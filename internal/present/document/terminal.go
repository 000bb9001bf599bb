package document

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// WriteText writes for a terminal or a CI job's log.
func (d *Document) WriteText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", d.Title, d.Subtitle)
	for _, block := range d.Blocks {
		switch {
		case block.Heading != "":
			fmt.Fprintf(&b, "\n%s\n%s\n", block.Heading, strings.Repeat("=", len(block.Heading)))
		case block.Subheading != nil:
			fmt.Fprintf(&b, "\n-- %s\n", block.Subheading)
		case block.Lead != nil || block.Paragraph != nil:
			fmt.Fprintf(&b, "\n%s%s\n", block.Lead, block.Paragraph)
		case block.List != nil:
			b.WriteByte('\n')
			for _, item := range block.List {
				fmt.Fprintf(&b, "- %s\n", item)
			}
		case block.Facts != nil:
			b.WriteByte('\n')
			for _, f := range block.Facts {
				fmt.Fprintf(&b, "  %s: %s\n", f.Label, f.Value)
			}
		case block.Table != nil:
			textTable(&b, block.Table)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func textTable(b *strings.Builder, t *Table) {
	columns, rows := t.textual(func(c Cell) string { return strings.Repeat("  ", c.Indent) + c.Text.String() })
	rows = append([][]string{nil}, rows...)
	widths := make([]int, len(columns))
	for n, c := range columns {
		rows[0] = append(rows[0], c.Title)
		for _, row := range rows {
			widths[n] = max(widths[n], utf8.RuneCountInString(row[n]))
		}
		widths[n] = min(widths[n], 48) // a longer cell pushes only its own row
		if c.Kind == Words {           // a negative width aligns left
			widths[n] = -widths[n]
		}
	}
	b.WriteByte('\n')
	for _, row := range rows {
		var line string
		for n, cell := range row {
			line += fmt.Sprintf("  %*s", widths[n], cell)
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}
