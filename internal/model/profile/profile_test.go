package profile

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type drawing struct {
	Scripts []string `xml:"script"`
	Boxes   []struct {
		Name  string `xml:"data-name,attr"`
		Title string `xml:"title"`
		Rect  struct {
			Width float64 `xml:"width,attr"`
			Fill  string  `xml:"fill,attr"`
		} `xml:"rect"`
	} `xml:"g"`
}

func parse(t *testing.T, svg *bytes.Buffer) (d drawing) {
	require.NoError(t, xml.Unmarshal(svg.Bytes(), &d))
	return d
}

func TestSamplesFoldWithTheirWakers(t *testing.T) {
	f := Fold([]Sample{
		{Stack: []string{"main", "a;b\n"}, Value: 2},
		{Stack: []string{"main", "a;b\n"}, Value: 1},
		{Stack: []string{"main", "lock"}, Waker: []string{"work", "unlock"}, Value: 4},
	}, 1)
	require.Equal(t, Folded{"main;a:b?": 3, "main;lock;[woken by];unlock;work": 4}, f)
	require.InDelta(t, 7, f.Total(), 0)
}

func TestFramesAreAsWideAsTheyWeighAndNamesStayText(t *testing.T) {
	const name = `</title><script>alert("]]>")</script>`
	for scripts, o := range []Flame{{Title: name, Width: 420}, {Title: name, Width: 420, Script: true}} {
		var svg bytes.Buffer
		require.NoError(t, o.Write(&svg, Folded{"main;" + name: 3, "main": 1}))
		d := parse(t, &svg)
		require.Len(t, d.Scripts, scripts)
		require.Len(t, d.Boxes, 3)
		require.Equal(t, name+" (3, 75.0%)", d.Boxes[2].Title)
		require.InDelta(t, 300, d.Boxes[2].Rect.Width, 0.01)
	}
}

func TestADifferenceShowsWhatIsGoneAndWhatIsNew(t *testing.T) {
	var svg bytes.Buffer
	require.NoError(t, Flame{Unit: "ms"}.WriteDifference(&svg, Folded{"gone": 2, "same": 1}, Folded{"new": 5, "same": 1}))
	seen := map[string]string{}
	for _, b := range parse(t, &svg).Boxes[1:] {
		seen[b.Title] = b.Rect.Fill
	}
	require.Equal(t, map[string]string{
		"gone (2 ms before, 0 ms after, -2 ms)": "rgb(90,165,240)",
		"new (0 ms before, 5 ms after, +5 ms)":  "rgb(240,90,90)",
		"same (1 ms before, 1 ms after, +0 ms)": "rgb(240,240,240)",
	}, seen)
}

func TestFoldedTextIsReadAlikeFromAnySystem(t *testing.T) {
	f, err := ReadFolded(strings.NewReader("\ufeffmain;f(int, int) 2\r\n\r\nmain 1.5\r\n"))
	require.NoError(t, err)
	require.Equal(t, Folded{"main;f(int, int)": 2, "main": 1.5}, f)
	_, err = ReadFolded(strings.NewReader("main 1\nmain;f NaN\n"))
	require.ErrorContains(t, err, "line 2: expected frames and a weight")
}

func FuzzFolded(f *testing.F) {
	f.Add("main;f 2\n\xff<a>;\x00 1e-320\n")
	f.Fuzz(func(t *testing.T, text string) {
		read, err := ReadFolded(strings.NewReader(text))
		if err != nil {
			return
		}
		var svg bytes.Buffer
		require.NoError(t, Flame{Title: text}.Write(&svg, read))
		require.Empty(t, parse(t, &svg).Scripts)
	})
}
