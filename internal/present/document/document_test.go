package document

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
)

func everywhere(name string) *Document {
	table := NewTable("Name", "#Count", "=")
	table.Row(Name(name), Line(Sentence(name), Name(name)), []Share{{Label: name, Colour: "user", Size: 1}})
	return &Document{Title: "Title", Subtitle: Name(name), Blocks: []Block{
		{Subheading: Name(name)}, {Lead: Sentence(name)}, {List: []Text{Name(name)}}, {Table: table},
	}}
}

// shown parses a page, and returns its elements but for code, and its text.
func shown(t *testing.T, page string) (elements []string, text string) {
	root, err := html.Parse(strings.NewReader(page))
	require.NoError(t, err)
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text += n.Data
		} else if n.Data != "code" {
			elements = append(elements, n.Data)
			for _, a := range n.Attr {
				elements = append(elements, a.Key)
			}
		}
	}
	return elements, text
}

func FuzzNamesStayText(f *testing.F) {
	for _, name := range []string{
		`<script>alert(1)</script>`, `"><img src=x onerror=alert(1)>`, "`", "``a` <b>`", `a\|<b>|`, `a\`, "|", " # a ", "[a](http://b.example) www.c.example d@e.example",
		"a\n\n# b", "**a** _b_ ~~c~~ $d$ &amp;", "\x1b[2J\u202e", "\xff", "```", "- a", "| |", strings.Repeat("`", 400),
	} {
		f.Add(name)
	}
	render := map[string]func(*Document, io.Writer) error{"html": (*Document).WriteHTML, "markdown": func(d *Document, w io.Writer) error {
		var b strings.Builder
		if err := d.WriteMarkdown(&b); err != nil {
			return err
		}
		return goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markup.WithUnsafe())).Convert([]byte(b.String()), w)
	}}
	f.Fuzz(func(t *testing.T, name string) {
		for format, write := range render {
			var harmless, page strings.Builder
			require.NoError(t, write(everywhere("name"), &harmless))
			require.NoError(t, write(everywhere(name), &page))
			want, _ := shown(t, harmless.String())
			elements, text := shown(t, page.String())
			require.Equal(t, want, elements, format)
			squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
			require.GreaterOrEqual(t, strings.Count(squeeze(text), squeeze(Name(name).String())), 7, "%s: %s", format, text)
		}
		var terminal strings.Builder
		require.NoError(t, everywhere(name).WriteText(&terminal))
		require.NotRegexp(t, "[\x00-\x09\x0b-\x1f\u202e]", terminal.String())
	})
}

func TestOurOwnSignsAreNotMarkup(t *testing.T) {
	assert.Equal(t, `\>99% or \<1%`, markdown(Line(">99% or <1%"), false))
}

func TestTablesLineUpAndDropWhatIsEmpty(t *testing.T) {
	table, d := NewTable("Name", "Empty", "#Count", "="), &Document{Title: "Title", Subtitle: Line("of `it`")}
	table.Row(Name("é"), "", 1000000, []Share{{Size: 1}})
	table.Row(Cell{Text: Line("child"), Indent: 1}, "", 2, "")
	d.Add(Block{Table: table}, Block{Table: NewTable("None")}, Block{List: []Text{}})
	var b strings.Builder
	require.NoError(t, d.WriteText(&b))
	assert.Equal(t, "Title: of it\n\n  Name       Count\n  é        1000000\n    child        2\n", b.String())
}
