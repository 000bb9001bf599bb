package ebpfreceiver

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

// startForMetrics starts a receiver that has no target. Without privileges, it sends its coverage all the same.
func startForMetrics(t *testing.T, yaml string, next consumer.Metrics) component.Component {
	config, err := loadConfig(t, fmt.Sprintf("control: {enabled: false}, targets: {cgroups: [%q]}, %s", t.TempDir(), yaml))
	require.NoError(t, err)
	r, err := NewFactory().CreateMetrics(t.Context(), receivertest.NewNopSettings(metadata.Type), config, next)
	require.NoError(t, err)
	require.NoError(t, r.Start(t.Context(), componenttest.NewNopHost()))
	return r
}

func TestMetricsHaveTheNameOfTheKubernetesNode(t *testing.T) {
	var sink consumertest.MetricsSink
	r := startForMetrics(t, fmt.Sprintf("kubernetes: {node: worker-7, kubeconfig: %q}", filepath.Join(t.TempDir(), "absent")), &sink)
	require.NoError(t, r.Shutdown(t.Context()))
	require.NotEmpty(t, sink.AllMetrics())
	assert.Equal(t, "worker-7", sink.AllMetrics()[0].ResourceMetrics().At(0).Resource().Attributes().AsRaw()["host.name"])
}

func TestShutdownGivesUpOnABlockedPipelineWhenItsTimeIsOver(t *testing.T) {
	var ended error
	blocked, err := consumer.NewMetrics(func(ctx context.Context, _ pmetric.Metrics) error {
		select {
		case <-ctx.Done():
		case <-time.After(10 * time.Second):
		}
		ended = ctx.Err()
		return ended
	})
	require.NoError(t, err)
	r := startForMetrics(t, "", blocked)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.NoError(t, r.Shutdown(ctx))
	assert.ErrorIs(t, ended, context.Canceled)
}
