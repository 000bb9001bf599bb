package graph

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/underspan/underspan/exporter/neo4jexporter"
	"github.com/underspan/underspan/testbed/internal/servers"
)

type keys = map[string]any

// brisk keeps the tests from waiting for a batch to fill, or long between attempts.
var brisk = keys{
	"sending_queue::batch::flush_timeout": "20ms", "retry_on_failure::initial_interval": "50ms", "retry_on_failure::max_interval": "200ms",
}

// pipelines are the exporter, started, for traces and for logs.
type pipelines struct {
	t         *testing.T
	traces    exporter.Traces
	logs      exporter.Logs
	log       *observer.ObservedLogs
	telemetry *componenttest.Telemetry
	stop      func()
}

func export(t *testing.T, endpoint string, layers ...keys) *pipelines {
	t.Helper()
	factory := neo4jexporter.NewFactory()
	config := factory.CreateDefaultConfig()
	conf := confmap.NewFromStringMap(keys{"endpoint": endpoint, "username": servers.Neo4jUser, "password": servers.Neo4jPassword})
	for _, layer := range layers {
		require.NoError(t, conf.Merge(confmap.NewFromStringMap(layer)))
	}
	require.NoError(t, conf.Unmarshal(config))
	require.NoError(t, confmap.Validate(config))

	core, log := observer.New(zap.InfoLevel)
	p := &pipelines{t: t, log: log, telemetry: componenttest.NewTelemetry()}
	settings := exportertest.NewNopSettings(factory.Type())
	settings.TelemetrySettings = p.telemetry.NewTelemetrySettings()
	settings.Logger = zap.New(core)
	var err error
	p.traces, err = factory.CreateTraces(t.Context(), settings, config)
	require.NoError(t, err)
	p.logs, err = factory.CreateLogs(t.Context(), settings, config)
	require.NoError(t, err)
	both := []component.Component{p.traces, p.logs}
	for _, c := range both {
		require.NoError(t, c.Start(t.Context(), componenttest.NewNopHost()))
	}
	p.stop = sync.OnceFunc(func() {
		for _, c := range both {
			_ = c.Shutdown(context.Background()) // reports a last batch that failed, which the tests see for themselves
		}
	})
	t.Cleanup(func() {
		p.stop()
		if t.Failed() {
			for _, entry := range log.All()[max(0, log.Len()-10):] {
				t.Log(entry.Message, entry.ContextMap())
			}
		}
	})
	return p
}

// send may be called from any goroutine.
func (p *pipelines) send(s *scene) {
	assert.NoError(p.t, p.traces.ConsumeTraces(context.Background(), s.traces))
	assert.NoError(p.t, p.logs.ConsumeLogs(context.Background(), s.logs))
}

// awaitLog returns the error that came with a message.
func (p *pipelines) awaitLog(text string) string {
	p.t.Helper()
	await(p.t, "the log to say "+text, func() bool { return p.log.FilterMessageSnippet(text).Len() > 0 })
	why, _ := p.log.FilterMessageSnippet(text).All()[0].ContextMap()["error"].(string)
	return why
}

func (p *pipelines) retries() int { return p.log.FilterMessageSnippet("Will retry").Len() }

func (p *pipelines) awaitRetry() {
	p.t.Helper()
	before := p.retries()
	await(p.t, "a retry", func() bool { return p.retries() > before })
}

func (p *pipelines) refused() map[string]int64 {
	p.t.Helper()
	metric, err := p.telemetry.GetMetric("otelcol_neo4j_refused_rows")
	require.NoError(p.t, err)
	counts := map[string]int64{}
	for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
		reason, _ := point.Attributes.Value("reason")
		counts[reason.AsString()] = point.Value
	}
	return counts
}
