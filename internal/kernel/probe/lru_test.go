package probe

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLRUMapsHaveRoomOnManyCPUs(t *testing.T) {
	spec, err := loadProbes()
	require.NoError(t, err)
	before := spec.Copy()
	fitLRUMaps(spec.Maps, 64)
	var added uint32
	for name, m := range spec.Maps {
		const entryOverhead = 64
		added += (m.MaxEntries - before.Maps[name].MaxEntries) * (m.KeySize + m.ValueSize + entryOverhead)
	}
	assert.Greater(t, spec.Maps[probesMapRequests].MaxEntries, uint32(64*lruBatch))
	assert.Equal(t, before.Maps[probesMapSockets].MaxEntries, spec.Maps[probesMapSockets].MaxEntries)
	assert.Less(t, added, uint32(8<<20))
}
