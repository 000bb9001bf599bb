package probe

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFailedAttachLeavesNoPartOfTheLineage(t *testing.T) {
	p := open(t)
	require.NoError(t, p.Stop())
	require.NoError(t, p.core.Programs[probesProgOnExec].Close())
	require.ErrorContains(t, p.Attach(Scheduler), "sched_process_exec")
	assert.Empty(t, p.forkExec)
}
