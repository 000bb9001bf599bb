package ebpfreceiver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func TestEachWrongKeyOfMetricsIsNamed(t *testing.T) {
	for key, value := range map[string]any{"interval": "999ms", "histograms": "native", "slow_file": "0s", "max_programs": 0, "max_series": maxSeries + 1} {
		c := defaultMetrics()
		require.NoError(t, c.Validate())
		require.NoError(t, confmap.NewFromStringMap(map[string]any{key: value}).Unmarshal(&c))
		assert.ErrorContains(t, c.Validate(), "'metrics."+key+"' must be")
	}
}
