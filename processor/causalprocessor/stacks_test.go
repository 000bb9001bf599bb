package causalprocessor

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADeepStackKeepsItsInnermostFramesWithinTemposLimit(t *testing.T) {
	kept := innermost(append(slices.Repeat([]string{`std::vector<"T">::grow`}, 300), "leaf"))
	text, err := json.Marshal(kept)
	require.NoError(t, err)
	assert.InDelta(t, 1950, len(text), 50)
	assert.Equal(t, []string{"[...]", "leaf"}, []string{kept[0], kept[len(kept)-1]})
	assert.Equal(t, []string{"main", "leaf"}, innermost([]string{"main", "leaf"}))
}
