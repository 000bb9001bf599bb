package causalprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/metric/metricdata/metricdatatest"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadatatest"
)

func (r *rig) history() cause.History {
	h, ok := r.host.History()
	require.True(r.t, ok)
	return h
}

func TestHistoryFillsAndThenIsComplete(t *testing.T) {
	r, quiet := newRig(t, withSharedRoom, func(c *Config) { c.Timeline.MaxAge = 10 * time.Second }), newNode("quiet", 50*ms)
	_, ok := r.host.History()
	assert.False(t, ok)

	run(r, 3*time.Second, quiet)
	assert.Equal(t, cause.HistoryFilling, r.history().State())
	telemetry := componenttest.NewTelemetry()
	builder, err := metadata.NewTelemetryBuilder(telemetry.NewTelemetrySettings())
	require.NoError(t, err)
	require.NoError(t, reportHistory(builder, r.host.Hub))
	type points = []metricdata.DataPoint[float64]
	metadatatest.AssertEqualCausalTimelineHeld(t, telemetry, points{
		{Value: 3, Attributes: attribute.NewSet(attribute.String("history", "all"))},
		{Value: 3, Attributes: attribute.NewSet(attribute.String("history", "detailed"))},
	}, metricdatatest.IgnoreTimestamp())
	metadatatest.AssertEqualCausalTimelineShortfall(t, telemetry, points{{Value: 0}}, metricdatatest.IgnoreTimestamp())
	metadatatest.AssertEqualCausalTimelineMaxAge(t, telemetry, points{{Value: 10}}, metricdatatest.IgnoreTimestamp())
	metadatatest.AssertEqualCausalMemoryLimit(t, telemetry, []metricdata.DataPoint[int64]{{Value: 3 * sharedRoom}}, metricdatatest.IgnoreTimestamp())

	run(r, 20*time.Second, quiet)
	assert.Equal(t, cause.HistoryComplete, r.history().State())
}

func TestHistoryIsShortOfMemoryWhileAnyRunningSourceIs(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Memory.LimitMiB, c.Timeline.MaxAge = 1, 24*time.Hour })
	run(r, time.Second, newNode("young", 50*ms))
	// Waits this long cannot be coarsened, so the oldest are dropped.
	old := newNode("old", 0)
	for range 40 {
		for range 200 {
			old.thread.Sleep(10 * time.Second)
		}
		r.feed(old.builder.Chunk(old.thread.Now))
	}
	assert.Equal(t, cause.HistoryShortOfMemory, r.history().State())

	r.sources.list[0].lastChunk = time.Now().Add(-2 * stoppedAfter)
	assert.Equal(t, cause.HistoryFilling, r.history().State())
}
