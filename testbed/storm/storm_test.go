package storm

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

var full = flag.Bool("full", false, "run each storm for its whole time, and always through both collectors")

func shortened(s Storm) Storm {
	if s.StallFor > 0 {
		return s.Lasting(8 * time.Second)
	}
	return s.Lasting(4 * time.Second)
}

func TestOursDeliversEverySpanThatAStockCollectorDoes(t *testing.T) {
	harness.Need(t, harness.Path("bin", "gohttp"), harness.Path("bin", "upstream"), harness.Path(".tools", "node", "node_modules"))
	for _, s := range Storms {
		t.Run(s.Name, func(t *testing.T) {
			if !*full {
				s = shortened(s)
			}
			ours, err := s.Run(Collector{})
			require.NoError(t, err)
			t.Logf("ours delivered %d of %d spans; verdicts: %s", ours.Spans, s.Spans(), ours.Slow)
			require.LessOrEqual(t, ours.Spans, s.Spans(), "the storm must know how many spans its service makes")
			right, _ := ours.Slow.Grade(s.Answers())
			assert.Positive(t, right, "a collector that explains nothing proves nothing")
			assert.Zero(t, ours.Oversized, "exports over 4 MiB")
			if ours.Spans == s.Spans() && !*full {
				return // no collector delivers more than all
			}
			stock, err := s.Run(Collector{Stock: true})
			require.NoError(t, err)
			t.Logf("a stock collector delivered %d", stock.Spans)
			assert.GreaterOrEqual(t, ours.Spans, stock.Spans, "`bin/bench -logs -only NAME losses` shows more")
		})
	}
}
