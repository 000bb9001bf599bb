package ptracer

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// matchesSlowly is the definition of a match: each name fits its glob, and ** stands for any names.
func matchesSlowly(globs, names []string) bool {
	switch {
	case len(globs) == 0:
		return true
	case globs[0] == "**":
		return matchesSlowly(globs[1:], names) || len(names) > 0 && matchesSlowly(globs, names[1:])
	case len(names) == 0:
		return false
	}
	fits, _ := filepath.Match(globs[0], names[0])
	return fits && matchesSlowly(globs[1:], names[1:])
}

func TestAGlobMatchesAPathOrADirectoryAboveIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		globs := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "a?", "**"}), 1, 4).Draw(t, "globs")
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab"}), 0, 5).Draw(t, "names")
		glob, path := strings.Join(globs, "/"), "/"+strings.Join(names, "/")
		require.Equal(t, matchesSlowly(globs, names), Matches("/"+glob, path))
		require.Equal(t, matchesSlowly(append([]string{"**"}, globs...), names), Matches(glob, path))
	})
}
