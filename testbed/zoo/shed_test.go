package zoo

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// These incidents rest on probes that are shed. `make bench-shed` runs all the others too.
func TestIncidentsWithEverythingShed(t *testing.T) {
	stillRight := []string{"hot_loop", "slow_peer", "nagle", "nagle_in_peer", "lost_request", "stalled_connect"}
	// Each of these may be unknown, but must not get the cause that it resembles.
	lookAlikes := map[string]string{"stat_storm": "cpu.user", "thrashing_reads": "disk.io", "inode_lock": "disk.io"}
	names := slices.Clone(stillRight)
	for name := range lookAlikes {
		names = append(names, name)
	}
	config := harness.File(t, "config.yaml", "receivers: {ebpf: {"+EverythingShed+"}}")
	spans := explain(t, open(t), Options{Rounds: 2, Config: config}, names...)
	for _, name := range stillRight {
		tally, err := Find(name).Tally(spans)
		require.NoError(t, err)
		assert.Positive(t, tally.Graded[Right], "%s: %v", name, tally.Misses)
	}
	for name, wrong := range lookAlikes {
		slow, _, err := Find(name).pick(spans)
		require.NoError(t, err)
		mistaken := 0
		for _, span := range slow {
			assert.Contains(t, span.Text(attr.Missing), "tcp,block,memory,locks,syscalls")
			if span.Text(attr.Wait) == wrong {
				mistaken++
			}
		}
		// Ticks are a sample, which misses a storm about once in a hundred times.
		assert.Less(t, mistaken, len(slow), "%s is taken for %s", name, wrong)
	}
}
