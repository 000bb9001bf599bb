package compatibility

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// rowsOfPackages gives each directory in the architecture's first table the number of its row.
func rowsOfPackages(t *testing.T) map[string]int {
	page, err := os.ReadFile(harness.Path("docs", "architecture.md"))
	require.NoError(t, err)
	table, _, _ := strings.Cut(string(page), "## Probes")
	rows, name := map[string]int{}, regexp.MustCompile("`([a-z0-9]+)(/?)`")
	for i, row := range regexp.MustCompile(`(?m)^\|[^|]+`).FindAllString(table, -1) {
		for _, found := range name.FindAllStringSubmatch(row, -1) {
			if found[2] == "" {
				found[1] = "internal/" + found[1]
			}
			rows[found[1]] = i
		}
	}
	return rows
}

func TestImportsGoOneWay(t *testing.T) {
	rows := rowsOfPackages(t)
	rowOf := func(path string) int {
		for dir := path; dir != "."; dir = filepath.Dir(dir) {
			if row, listed := rows[dir]; listed {
				return row
			}
		}
		t.Errorf("docs/architecture.md has no row for %s", path)
		return 0
	}
	checked := 0
	for _, top := range []string{"api", "internal", "receiver", "processor", "connector", "exporter", "extension", "converter"} {
		require.NoError(t, fs.WalkDir(os.DirFS(harness.Path()), top, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), harness.Path(path), nil, parser.ImportsOnly)
			require.NoError(t, err)
			row := rowOf(path)
			for _, spec := range file.Imports {
				if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/underspan/underspan/"); ours {
					assert.LessOrEqual(t, rowOf(imported), row, "%s imports %s, which lies below it", path, imported)
					checked++
				}
			}
			return nil
		}))
	}
	assert.Positive(t, checked)
}
