package profile

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"hash/crc32"
	"html"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Flame is how a flame graph is drawn. The SVG has no XML declaration, and without Script no
// style sheet and no ids, so several can stand in one HTML page.
type Flame struct {
	Title string
	// Unit follows each weight, as "ms" does.
	Unit string
	// Width is in pixels. Zero is 1200.
	Width int
	// Script adds zooming and searching, for an SVG that is a document of its own.
	Script bool
}

//go:embed flame.js
var script string

const (
	row, margin, heading = 17, 10, 48
	charWidth            = 6.7 // the width of one character, in pixels
	// A frame that is narrower (in pixels) or deeper is not drawn, but counts in its callers.
	minFrameWidth, maxDepth = 0.1, 512
)

// A box is a frame under one chain of callers.
type box struct {
	weight, before float64
	callees        map[string]*box
}

func (b *box) add(f Folded, count func(*box, float64)) {
	for _, stack := range slices.Sorted(maps.Keys(f)) {
		at, depth := b, 0
		count(at, f[stack])
		for name := range strings.SplitSeq(stack, ";") {
			depth++
			if depth > maxDepth {
				break
			}
			if at.callees == nil {
				at.callees = map[string]*box{}
			}
			if at.callees[name] == nil {
				at.callees[name] = &box{}
			}
			at = at.callees[name]
			count(at, f[stack])
		}
	}
}

// Write draws the stacks, callers under their callees.
func (o Flame) Write(w io.Writer, f Folded) error {
	var root box
	root.add(f, func(b *box, weight float64) { b.weight += weight })
	return o.draw(w, &root, "", func(name string, b *box) (string, string) {
		return colour(name), fmt.Sprintf("%s, %.1f%%", o.amount(b.weight), 100*b.weight/root.weight)
	})
}

// WriteDifference draws what grew in red and what shrank in blue. A frame is as wide as its two
// weights together, so that a frame that has vanished shows too. Weights are compared as they are:
// scale them first if they cover different amounts of work.
func (o Flame) WriteDifference(w io.Writer, before, after Folded) error {
	var root box
	root.add(before, func(b *box, weight float64) { b.weight += weight; b.before += weight })
	root.add(after, func(b *box, weight float64) { b.weight += weight })
	return o.draw(w, &root, "Red grew, blue shrank. A frame is as wide as before and after together.", func(_ string, b *box) (string, string) {
		now := max(b.weight-b.before, 0)
		pale := 240 - int(150*math.Abs(now-b.before)/b.weight)
		fill, sign := fmt.Sprintf("rgb(240,%d,%d)", pale, pale), "+"
		if now < b.before {
			fill, sign = fmt.Sprintf("rgb(%d,%d,240)", pale, (pale+240)/2), "-"
		}
		return fill, fmt.Sprintf("%s before, %s after, %s%s", o.amount(b.before), o.amount(now), sign, o.amount(math.Abs(now-b.before)))
	})
}

func (o Flame) amount(weight float64) string {
	return strings.TrimSpace(strconv.FormatFloat(math.Round(weight*100)/100, 'f', -1, 64) + " " + o.Unit)
}

// colour is warm for a program's frame, green for the kernel's and grey for a marker such as [no
// stack]. A name has the same colour in every graph.
func colour(name string) string {
	h := int(crc32.ChecksumIEEE([]byte(name)) >> 8)
	switch {
	case strings.HasSuffix(name, Kernel):
		return fmt.Sprintf("rgb(%d,%d,%d)", 130+h%40, 200+h>>8%25, 150+h>>16%40)
	case strings.HasPrefix(name, "["):
		return "rgb(205,205,210)"
	}
	return fmt.Sprintf("rgb(%d,%d,%d)", 235+h%20, 140+h>>8%75, 70+h>>16%50)
}

type placed struct {
	name  string
	box   *box
	x     float64
	depth int
}

func place(list []placed, p placed, scale float64) []placed {
	if !(p.box.weight*scale >= minFrameWidth) {
		return list
	}
	list = append(list, p)
	for _, name := range slices.Sorted(maps.Keys(p.box.callees)) {
		callee := p.box.callees[name]
		list = place(list, placed{name, callee, p.x, p.depth + 1}, scale)
		p.x += callee.weight * scale
	}
	return list
}

func (o Flame) draw(w io.Writer, root *box, legend string, describe func(string, *box) (fill, words string)) error {
	width := max(cmp.Or(o.Width, 1200), 200)
	scale := float64(width-2*margin) / root.weight
	boxes, rows := place(nil, placed{"all", root, margin, 0}, scale), 1
	for _, p := range boxes {
		rows = max(rows, p.depth+1)
	}
	if len(boxes) == 0 {
		legend = "No samples."
	}
	height := heading + rows*row + margin
	out := bufio.NewWriter(w)
	put := func(format string, values ...any) { _, _ = fmt.Fprintf(out, format+"\n", values...) } // Flush reports any error
	put(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="monospace" font-size="11" fill="#111" role="img" aria-label="%[3]s">`,
		width, height, text(cmp.Or(o.Title, "Flame graph")))
	put(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	put(`<text x="%d" y="20" font-size="15">%s</text><text x="%[1]d" y="38" fill="#555">%[3]s</text>`, margin, text(o.Title), legend)
	for _, p := range boxes {
		fill, words := describe(p.name, p.box)
		y, wide := height-margin-(p.depth+1)*row, p.box.weight*scale
		put(`<g data-name="%s"><title>%[1]s (%s)</title><rect x="%.3f" y="%d" width="%.3f" height="%d" fill="%s" stroke="#fff" stroke-width="0.4"/><text x="%.1f" y="%d">%s</text></g>`,
			text(p.name), text(words), p.x, y, wide, row, fill, p.x+3, y+12, text(fit(p.name, wide)))
	}
	if o.Script {
		put(`<text id="search" x="%d" y="20" text-anchor="end" fill="#05a" cursor="pointer">Click a frame to zoom, / to search, Esc to reset</text>`, width-margin)
		put("<script><![CDATA[\n%s]]></script>", script)
	}
	put("</svg>")
	return out.Flush()
}

func text(s string) string { return html.EscapeString(strings.Map(printable, s)) }

func printable(r rune) rune {
	if r == ';' {
		return r
	}
	return sanitize(r)
}

func fit(name string, width float64) string {
	letters, room := []rune(name), int((width-6)/charWidth)
	switch {
	case len(letters) <= room:
		return name
	case room < 3:
		return ""
	}
	return string(letters[:room-1]) + "…"
}
