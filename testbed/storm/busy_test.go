package storm

import (
	"cmp"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

var program = flag.String("collector", "", "the collector for the busy node, in place of the core flavour")

// `make bench-history` has each load alone, more runtimes, late spans and stalls of minutes.
func TestABusyNodeKeepsTheHistoryOfItsSlowSpans(t *testing.T) {
	harness.Need(t, harness.Path("bin", "gohttp"), harness.Path("bin", "paced"), harness.Python())
	node := BusyNode{PingPong: true, FlatOut: true, Neighbours: []Neighbour{{Service: Go}, {Service: Flask}}, Stalls: []time.Duration{8 * time.Second}}
	result, err := node.Run(Collector{Program: *program})
	require.NoError(t, err)
	t.Logf("%.0f switches a second, %d records, shed: %v", result.Switches, result.Records, result.Shed)
	assert.Contains(t, result.Shed, "untraced", "records come far out of order only while that detail is shed")
	if !assert.NoError(t, result.Check()) {
		for _, tally := range result.Tallies {
			t.Log(tally.Neighbour, tally.Lasts, cmp.Or(append(tally.Misses, "no miss")...))
		}
		t.Log(result.Log)
	}
}
