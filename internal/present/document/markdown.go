package document

import (
	"fmt"
	"io"
	"strings"
)

// WriteMarkdown writes CommonMark with GitHub's tables.
func (d *Document) WriteMarkdown(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s\n\n%s\n", d.Title, markdown(d.Subtitle, false))
	for _, block := range d.Blocks {
		switch {
		case block.Heading != "":
			fmt.Fprintf(&b, "\n## %s\n", block.Heading)
		case block.Subheading != nil:
			fmt.Fprintf(&b, "\n### %s\n", markdown(block.Subheading, false))
		case block.Lead != nil || block.Paragraph != nil:
			fmt.Fprintf(&b, "\n%s\n", markdown(Line(block.Lead, block.Paragraph), false))
		case block.List != nil:
			b.WriteByte('\n')
			for _, item := range block.List {
				fmt.Fprintf(&b, "- %s\n", markdown(item, false))
			}
		case block.Facts != nil:
			t, values := &Table{}, []any{}
			for _, f := range block.Facts {
				t.Columns, values = append(t.Columns, Column{f.Label, Numbers}), append(values, f.Value)
			}
			t.Row(values...)
			markdownTable(&b, t)
		case block.Table != nil:
			markdownTable(&b, block.Table)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func markdownTable(b *strings.Builder, t *Table) {
	columns, rows := t.textual(func(c Cell) string { return strings.Repeat("· ", c.Indent) + markdown(c.Text, true) })
	var titles, rules []string
	for _, c := range columns {
		titles, rules = append(titles, c.Title), append(rules, map[ColumnKind]string{Words: "---", Numbers: "--:"}[c.Kind])
	}
	b.WriteByte('\n')
	for _, row := range append([][]string{titles, rules}, rows...) {
		fmt.Fprintf(b, "| %s |\n", strings.Join(row, " | "))
	}
}

var prose = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "&", `\&`, "|", `\|`, "~", `\~`, "$", `\$`, "`", "\\`")

func markdown(t Text, inTable bool) string {
	var b strings.Builder
	for n, p := range t {
		switch p.Style {
		case Plain:
			b.WriteString(prose.Replace(p.Text))
		case Strong:
			b.WriteString("**" + prose.Replace(p.Text) + "**")
		default:
			if n > 0 && t[n-1].Style >= Code {
				b.WriteByte(' ') // or the two fences would be one
			}
			parts := []string{p.Text}
			if inTable {
				// Dialects differ on a backslash before a bar in code, so a bar goes outside it.
				parts = strings.Split(p.Text, "|")
			}
			for n := range parts {
				parts[n] = codeSpan(parts[n])
			}
			b.WriteString(strings.Join(parts, "&#124;"))
		}
	}
	if strings.HasPrefix(b.String(), ">") { // as in ">99%", which would begin a quotation
		return `\` + b.String()
	}
	return b.String()
}

func codeSpan(text string) string {
	if strings.Trim(text, " ") == "" {
		return text
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if strings.Trim(text, "` ") != text {
		text = " " + text + " " // a Markdown parser strips one space from each end
	}
	return fence + text + fence
}
