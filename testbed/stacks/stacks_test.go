package stacks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// A few incidents on a stack of goroutines, one with an event loop and one with threads. `make bench-stacks` runs them all.
func TestLiveAndSavedVerdictsMeetTheBounds(t *testing.T) {
	harness.Need(t, Party("upstream"), harness.Path(".tools", "stacks-go"), harness.Path(".tools", "stacks-node"), harness.Path(".tools", "stacks-python"))
	o := Options{Save: t.TempDir()}
	var err error
	o.Stacks, err = ChooseStacks([]string{"go", "express", "django"}, false)
	require.NoError(t, err)
	o.Incidents, err = ChooseIncidents([]string{"row_lock", "pool", "upstream_nginx", "timeout", "worker_queue"})
	require.NoError(t, err)
	live, err := Run(o)
	require.NoError(t, err)
	require.Len(t, live, len(o.Stacks))

	var replayed []Outcome
	for _, s := range o.Stacks {
		take, err := LoadTake(o.Save, s.Name)
		require.NoError(t, err)
		outcome, err := take.Explain(t.Context())
		require.NoError(t, err)
		replayed = append(replayed, outcome)
	}
	for name, outcomes := range map[string][]Outcome{"live": live, "saved": replayed} {
		score, err := Grade(outcomes, o.Incidents)
		require.NoError(t, err)
		assert.Len(t, score.Cells, 13, "%s: only Django has a worker queue", name)
		var verdicts strings.Builder
		score.WriteVerdicts(&verdicts)
		assert.Empty(t, score.Misses(), "%s:\n%s", name, &verdicts)
	}
}
