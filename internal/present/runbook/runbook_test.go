package runbook

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/cause"
)

func TestEveryCauseHasOneWholeEntry(t *testing.T) {
	require.Len(t, All(), cause.Causes)
	for c := range cause.Cause(cause.Causes) {
		e, ok := For(c.String())
		require.True(t, ok, c)
		for _, text := range []string{e.Meaning, e.Confirm, e.Fix} {
			assert.True(t, strings.HasSuffix(text, "."), text)
			assert.Zero(t, strings.Count(text, "`")%2, text)
			assert.NotRegexp(t, `\n|\*\*|\]\(`, text)
		}
	}
	_, ok := For("cpu")
	assert.False(t, ok)
}
