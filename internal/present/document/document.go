// Package document writes one set of paragraphs, tables and figures as HTML, as Markdown or for a terminal.
// Whatever a Text holds stays text in each.
package document

import (
	"fmt"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/present/terminal"
)

// Document is a title and blocks.
type Document struct {
	Title    string
	Subtitle Text
	Blocks   []Block
}

// Block has one of its fields set.
type Block struct {
	Heading    string
	Subheading Text
	// Lead is a paragraph that stands out.
	Lead      Text
	Paragraph Text
	List      []Text
	Facts     []Fact
	Table     *Table
	// Only HTML shows the fields below, so the other blocks must be complete without them.
	Chart  *Chart
	Legend []Share
	// SVG is written as it is.
	SVG string
}

// Add appends blocks, but for lists, tables and columns that are empty.
func (d *Document) Add(blocks ...Block) {
	for _, b := range blocks {
		if b.Table != nil {
			b.Table.dropEmptyColumns()
		}
		if (b.Table == nil || len(b.Table.Rows) > 0) && (b.List == nil || len(b.List) > 0) {
			d.Blocks = append(d.Blocks, b)
		}
	}
}

// Fact is a figure with its label.
type Fact struct{ Label, Value string }

// Table has a cell in each row for each column.
type Table struct {
	Columns []Column
	Rows    [][]Cell
}

// Column describes one column of a table.
type Column struct {
	Title string
	Kind  ColumnKind
}

// ColumnKind says how a column is aligned, and where it is shown.
type ColumnKind string

// The kinds.
const (
	Words   ColumnKind = "words"
	Numbers ColumnKind = "numbers"
	// Bars are shown only in HTML.
	Bars ColumnKind = "bars"
)

// Cell is a text or a bar.
type Cell struct {
	Text   Text
	Indent int
	Bar    []Share
}

// Share is a coloured part of a bar, of a chart or of a legend.
type Share struct {
	Label string
	// Colour is classes of the style sheet.
	Colour string
	// From and Size are shares of the whole, from 0 to 1.
	From, Size float64
}

// Chart is columns of stacked shares.
type Chart struct {
	Title string
	// Top is the label of a full column, and Ticks are the labels along the time axis.
	Top     string
	Ticks   []string
	Columns [][]Share
}

// Text is one line of pieces.
type Text []Piece

// Piece is text in one style.
type Piece struct {
	Text  string
	Style Style
}

// Style is how a piece is shown.
type Style uint8

// The styles. Text from a span must be Code or Quote: Markdown's dialects find links,
// mentions, emoji and formulas in anything else, however it is escaped.
const (
	Plain Style = iota
	Strong
	Code
	// Quote is a sentence.
	Quote
)

const maxPieceRunes = 300

func piece(text string, style Style) Text {
	if letters := []rune(text); len(letters) > maxPieceRunes {
		text = string(letters[:maxPieceRunes]) + "…"
	}
	if strings.TrimSpace(text) == "" {
		return Text{{"(no name)", Plain}}
	}
	return Text{{strings.NewReplacer("\u2028", `\u2028`, "\u2029", `\u2029`).Replace(terminal.Plain(text)), style}}
}

// Name is a user's text, as code. Control characters are spelt out, and a long text is cut.
func Name(text string) Text { return piece(text, Code) }

// Sentence is a user's text, as prose where that is safe.
func Sentence(text string) Text { return piece(text, Quote) }

// Bold is strong text. It must be Underspan's own, never a user's.
func Bold(text string) Text { return Text{{text, Strong}} }

// Ticked is text in which backticks enclose code. It must be Underspan's own, never a user's.
func Ticked(text string) (t Text) {
	for n, part := range strings.Split(text, "`") {
		if part != "" {
			t = append(t, Piece{part, []Style{Plain, Code}[n%2]})
		}
	}
	return t
}

// Line joins its parts. A part that is not a Text is printed and passed to Ticked, so it must not be a user's.
func Line(parts ...any) (t Text) {
	for _, part := range parts {
		if text, ok := part.(Text); ok {
			t = append(t, text...)
		} else {
			t = append(t, Ticked(fmt.Sprint(part))...)
		}
	}
	return t
}

// Row makes a cell of each part: a Cell, a bar, or what Line takes.
func (t *Table) Row(parts ...any) {
	row := make([]Cell, len(parts))
	for n, part := range parts {
		switch part := part.(type) {
		case Cell:
			row[n] = part
		case []Share:
			row[n].Bar = part
		default:
			row[n].Text = Line(part)
		}
	}
	t.Rows = append(t.Rows, row)
}

// NewTable takes the columns' titles. A column whose title begins with # holds numbers, and with =, bars.
func NewTable(titles ...string) *Table {
	t := &Table{}
	for _, title := range titles {
		kind := Words
		if rest, ok := strings.CutPrefix(title, "#"); ok {
			title, kind = rest, Numbers
		} else if rest, ok := strings.CutPrefix(title, "="); ok {
			title, kind = rest, Bars
		}
		t.Columns = append(t.Columns, Column{title, kind})
	}
	return t
}

func (t *Table) dropEmptyColumns() {
	for n := len(t.Columns) - 1; n >= 0; n-- {
		if !slices.ContainsFunc(t.Rows, func(row []Cell) bool { return len(row[n].Text)+len(row[n].Bar) > 0 }) {
			t.Columns = slices.Delete(t.Columns, n, n+1)
			for r := range t.Rows {
				t.Rows[r] = slices.Delete(t.Rows[r], n, n+1)
			}
		}
	}
}

// textual returns the titles and the rows, but for the bars.
func (t *Table) textual(write func(Cell) string) (columns []Column, rows [][]string) {
	rows = make([][]string, len(t.Rows))
	for n, c := range t.Columns {
		if c.Kind != Bars {
			columns = append(columns, c)
			for r, row := range t.Rows {
				rows[r] = append(rows[r], write(row[n]))
			}
		}
	}
	return columns, rows
}

func (t Text) String() string {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.Text)
	}
	return b.String()
}
