package compatibility

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// sources returns the text of the module's tests, with what they share, and that of the rest of its Go.
func sources(t *testing.T) (tests, product string) {
	var texts [2]strings.Builder
	require.NoError(t, filepath.WalkDir(harness.Path(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != harness.Path() && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
			return fs.SkipDir
		case filepath.Ext(path) != ".go" || entry.IsDir():
			return nil
		}
		text, err := os.ReadFile(path)
		if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(filepath.Dir(path), "test") {
			texts[0].Write(text)
		} else {
			texts[1].Write(text)
		}
		return err
	}))
	return texts[0].String(), texts[1].String()
}

func TestEachHazardNamesTestsThatExist(t *testing.T) {
	page, err := os.ReadFile(harness.Path("docs", "hazards.md"))
	require.NoError(t, err)
	tests, _ := sources(t)
	rows, named := 0, regexp.MustCompile("`(Test\\w+)(?:/([^`]+))?`")
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "| ") || strings.HasPrefix(line, "| Hazard") {
			continue
		}
		rows++
		assert.Regexp(t, named, line)
		for _, name := range named.FindAllStringSubmatch(line, -1) {
			assert.True(t, strings.Contains(tests, "\nfunc "+name[1]+"(") && (name[2] == "" || strings.Contains(tests, strconv.Quote(name[2]))), name[0])
		}
	}
	assert.NotZero(t, rows)
}

func TestNothingAttachesAReturnProbeToAProgram(t *testing.T) {
	_, product := sources(t)
	assert.NotEmpty(t, regexp.MustCompile(`\.Uprobe(Multi)?\(`).FindString(product))
	assert.Empty(t, regexp.MustCompile(`.*(\.Uretprobe|UPROBE_MULTI_RETURN).*`).FindAllString(product, -1))
}
