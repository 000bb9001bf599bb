package runbook

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/cause"
)

func TestEveryCauseHasOneWholeEntry(t *testing.T) {
	for c := range cause.Cause(cause.Causes) {
		e, ok := For(c.String())
		require.True(t, ok, "docs/runbook.md has no entry for %v", c)
		for _, text := range []string{e.Meaning, e.Confirm, e.Fix} {
			assert.True(t, strings.HasSuffix(text, "."), text)
			assert.Zero(t, strings.Count(text, "`")%2, text)
			assert.NotRegexp(t, `\n|\*\*|\]\(`, text)
		}
	}
	assert.Len(t, All(), cause.Causes, "docs/runbook.md has an entry twice, or one for no cause")
	_, ok := For("cpu")
	assert.False(t, ok)
}
