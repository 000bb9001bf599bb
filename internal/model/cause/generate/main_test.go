package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/cause"
)

func read(t *testing.T, path string) string {
	t.Helper()
	file, err := os.ReadFile(filepath.Join("../../../..", path))
	require.NoError(t, err)
	return string(file)
}

func TestGeneratedTextIsCurrent(t *testing.T) {
	for _, target := range targets() {
		file := read(t, target.path)
		filled, err := target.fill(file)
		require.NoError(t, err)
		assert.True(t, filled == file, "%s is out of date: run go generate ./internal/model/cause", target.path)
	}
}

func TestFillReplacesOnlyTheGeneratedPart(t *testing.T) {
	quoted := target{"page.md", `(")[^"]*(")`, "$1 each"}
	filled, err := quoted.fill(`a "b" c "" d`)
	require.NoError(t, err)
	assert.Equal(t, `a "$1 each" c "$1 each" d`, filled)

	_, err = quoted.fill("no quotes")
	assert.ErrorContains(t, err, "page.md has no place")
}

func TestEveryStateHasAColour(t *testing.T) {
	dashboard, report := read(t, "web/src/styles/base.css"), read(t, "internal/present/document/page.css")
	for s := range cause.State(cause.States) {
		assert.Contains(t, dashboard, "--"+s.String()+":")
		assert.Contains(t, report, "."+s.String()+" {")
	}
}
