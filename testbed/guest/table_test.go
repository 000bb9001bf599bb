//go:build guest

package guest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// cell is a cell in a kernel's column of the table.
type cell struct{ row, text string }

// publish writes cells into the table of their architecture in docs/kernels.md, which begins
// with that word. It leaves the others, so that part of the matrix can be run alone.
func publish(t *testing.T, k kernel, cells []cell) {
	path := harness.Path("docs", "kernels.md")
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	start := strings.Index(string(page), "| "+k.arch+" |")
	require.GreaterOrEqual(t, start, 0, "%s has no table for %s", path, k.arch)
	table, after, _ := strings.Cut(string(page[start:]), "\n\n")
	lines := strings.Split(table, "\n")
	split := func(line string) []string { return strings.Split(line[2:len(line)-2], " | ") }
	head := split(lines[0])
	for _, c := range cells {
		at := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "| "+c.row+" |") })
		if at < 0 {
			at, lines = len(lines), append(lines, "| "+c.row+strings.Repeat(" | not run", len(head)-1)+" |")
		}
		row := split(lines[at])
		row[slices.Index(head, k.series)] = c.text
		lines[at] = "| " + strings.Join(row, " | ") + " |"
	}
	require.NoError(t, os.WriteFile(path, []byte(string(page[:start])+strings.Join(lines, "\n")+"\n\n"+after), 0o644))
}
