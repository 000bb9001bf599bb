package document

import (
	_ "embed"
	"html/template"
	"io"
	"strconv"
	"strings"
	"sync"
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string
)

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":   func() template.CSS { return template.CSS(style) },
		"svg":     func(s string) template.HTML { return template.HTML(s) },
		"anchor":  func(heading string) string { return strings.ReplaceAll(strings.ToLower(heading), " ", "-") },
		"percent": func(share float64) string { return strconv.FormatFloat(100*min(max(share, 0), 1), 'f', 2, 64) },
	}).Parse(pageText))
})

// WriteHTML writes one page that has no script and fetches nothing. Its theme is the reader's.
func (d *Document) WriteHTML(w io.Writer) error { return page().Execute(w, d) }
