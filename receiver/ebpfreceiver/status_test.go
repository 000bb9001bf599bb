package ebpfreceiver

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

// statusHost keeps the statuses that are reported to it, as text.
type statusHost struct {
	component.Host
	reported []string
}

func (h *statusHost) Report(event *componentstatus.Event) {
	h.reported = append(h.reported, fmt.Sprint(event.Status(), " ", event.Err()))
}

func TestAFailedLoadIsTheStatusOfEverySignal(t *testing.T) {
	config, err := loadConfig(t, fmt.Sprintf("control: {enabled: false}, targets: {cgroups: [%q]}", t.TempDir()))
	require.NoError(t, err)
	config.BufferKiB = 3 // no kernel makes a ring buffer of this size, even for root
	factory, settings := NewFactory(), receivertest.NewNopSettings(metadata.Type)
	traces, err := factory.CreateTraces(t.Context(), settings, config, consumertest.NewNop())
	require.NoError(t, err)
	logs, err := factory.CreateLogs(t.Context(), settings, config, consumertest.NewNop())
	require.NoError(t, err)

	var hosts [2]statusHost
	require.NoError(t, errors.Join(traces.Start(t.Context(), &hosts[0]), logs.Start(t.Context(), &hosts[1])))
	require.NoError(t, errors.Join(traces.Shutdown(t.Context()), logs.Shutdown(t.Context())))
	for _, host := range hosts {
		require.Len(t, host.reported, 1)
		assert.Regexp(t, "^StatusPermanentError no kernel probes, so spans are forwarded unexplained: .+", host.reported[0])
	}
}

func TestFailedGroupsAreReportedOnceUntilTheyRecover(t *testing.T) {
	var host statusHost
	reporter := statusReporter{hosts: []component.Host{&host}}
	tcp, block := errors.New("no tracepoint"), errors.New("refused")
	for _, failures := range []map[string]error{nil, {"block": block, "tcp": tcp}, {"tcp": tcp, "block": block}, {"tcp": tcp}, nil, nil} {
		reporter.reportGroups(failures)
	}
	assert.Equal(t, []string{
		"StatusRecoverableError the tcp probes are not attached: no tracepoint\nthe block probes are not attached: refused",
		"StatusRecoverableError the tcp probes are not attached: no tracepoint",
		"StatusOK <nil>",
	}, host.reported)
}
