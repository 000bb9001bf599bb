package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheConstantsAreThoseOfTheCommittedObjects(t *testing.T) {
	for _, o := range outputs {
		committed, err := os.ReadFile(o.path)
		require.NoError(t, err)
		for _, arch := range []string{"x86", "arm64"} {
			source, err := o.source(arch)
			require.NoError(t, err)
			assert.Equal(t, string(source), string(committed), "%s differs from %s on %s: run make generate", o.path, o.header, arch)
		}
	}
}
