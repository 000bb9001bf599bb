package pipelineconverter

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/underspan/underspan/internal/kernel/capacity"
)

func parse(t *testing.T, yaml string) *confmap.Conf {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	return conf
}

func convert(t *testing.T, conf *confmap.Conf) (warnings string, err error) {
	core, logs := observer.New(zap.WarnLevel)
	err = NewFactory().Create(confmap.ConverterSettings{Logger: zap.New(core)}).Convert(t.Context(), conf)
	for _, entry := range logs.All() {
		warnings += entry.Message
	}
	return warnings, err
}

func TestRoutes(t *testing.T) {
	const components = `
receivers: {otlp: , ebpf: , ebpf/out: {export_timeline: true}}
processors: {causal: , causal/gateway: {timeline: {trust_remote: true}}}
connectors: {forward: }
`
	const forwarded = "traces: {receivers: [ebpf], exporters: [forward]}, traces/next: {receivers: [forward], "
	for _, c := range []struct{ pipelines, err, warning string }{
		{pipelines: "traces: {receivers: [otlp, ebpf], processors: [memory_limiter, causal, tail_sampling, batch], exporters: [otlp_grpc]}"},
		{pipelines: "traces: {receivers: [ebpf], exporters: [file/timeline, debug]}"},
		{pipelines: "traces: {receivers: [ebpf/out], processors: [batch], exporters: [kafka]}"},
		{pipelines: "traces: {receivers: [kafka], processors: [causal/gateway], exporters: [otlp_grpc]}"},
		{pipelines: "traces: {receivers: [ebpf], processors: [causal], exporters: [nop]}, traces/app: {receivers: [otlp], processors: [causal], exporters: [zipkin]}"},
		{pipelines: forwarded + "processors: [causal], exporters: [zipkin]}"},
		{pipelines: forwarded + "exporters: [forward]}"},
		{pipelines: forwarded + "exporters: [zipkin]}", err: "'service::pipelines::traces/next::exporters': zipkin would get the raw"},
		{pipelines: "traces: {receivers: 'otlp, ebpf', exporters: [file, otlp_grpc]}", err: "'service::pipelines::traces::exporters': otlp_grpc would get the raw"},
		{pipelines: "traces: {receivers: [ebpf], processors: [probabilistic_sampler, causal], exporters: [nop]}", err: "would sample away"},
		{pipelines: "traces: {receivers: [ebpf], processors: [batch/2, causal], exporters: [nop]}", err: "put causal before batch/2"},
		{pipelines: "traces: {receivers: [ebpf], processors: [batch, causal/gateway], exporters: [nop]}", warning: "stands behind batch"},
		{pipelines: "traces: {receivers: [otlp], processors: [causal], exporters: [nop]}", warning: "No ebpf receiver feeds causal"},
		{
			pipelines: "traces: {receivers: [otlp], processors: [tail_sampling], exporters: [forward]}, traces/2: {receivers: [forward, ebpf], processors: [causal], exporters: [nop]}",
			warning:   "causal stands behind tail_sampling in pipeline traces/2",
		},
		{pipelines: "traces: {receivers: [ebpf], processors: [causal, domain], exporters: [nop]}"},
		{pipelines: "traces: {receivers: [otlp], processors: [domain], exporters: [otlp]}, traces/2: {receivers: [otlp, ebpf], processors: [causal], exporters: [nop]}"},
		{pipelines: "traces: {receivers: [ebpf], processors: [domain/shop, causal], exporters: [nop]}", warning: "domain/shop stands before causal"},
		{
			pipelines: "traces: {receivers: [otlp], processors: [domain], exporters: [forward]}, traces/2: {receivers: [forward, ebpf], processors: [causal], exporters: [nop]}",
			warning:   "domain stands before causal in pipeline traces/2",
		},
	} {
		warnings, err := convert(t, parse(t, components+"service: {pipelines: {"+c.pipelines+"}}"))
		if c.err == "" {
			assert.NoError(t, err, c.pipelines)
		} else {
			assert.ErrorContains(t, err, c.err, c.pipelines)
		}
		assert.Contains(t, warnings, c.warning, c.pipelines)
		assert.Equal(t, c.warning == "", warnings == "", c.pipelines)
	}
}

func TestOtherConfigsAreLeftAlone(t *testing.T) {
	for _, yaml := range []string{
		"{}", "service: {pipelines: 3}", "service: {pipelines: {traces: [1], traces/2: {receivers: {a: b}}}}",
		"{receivers: {otlp: {protocols: {http: }}}, service: {pipelines: {traces: {receivers: [otlp], processors: [batch], exporters: [zipkin]}}}}",
	} {
		conf := parse(t, yaml)
		warnings, err := convert(t, conf)
		require.NoError(t, err, yaml)
		assert.Empty(t, warnings, yaml)
		assert.Equal(t, parse(t, yaml).ToStringMap(), conf.ToStringMap())
	}
}

func TestSenderIsAddedOnce(t *testing.T) {
	conf := parse(t, `
receivers:
  otlp: {protocols: {http: }}
  otlp/grpc: {protocols: {grpc: }}
  otlp/far: {protocols: {http: {middlewares: [{id: limiter}]}}}
  otlp/apart: {protocols: {http: }}
connectors: {forward: }
service:
  extensions: [health_check]
  pipelines:
    traces: {receivers: [otlp, otlp/grpc, forward, ebpf], processors: [causal], exporters: [nop]}
    traces/far: {receivers: [otlp/far], exporters: [forward]}
    traces/apart: {receivers: [otlp/apart], exporters: [nop]}`)
	for range 2 {
		_, err := convert(t, conf)
		require.NoError(t, err)
		for key, want := range map[string]string{
			"receivers::otlp::protocols":       "map[http:map[middlewares:[map[id:sender]]]]",
			"receivers::otlp/grpc::protocols":  "map[grpc:<nil>]",
			"receivers::otlp/far::protocols":   "map[http:map[middlewares:[map[id:limiter] map[id:sender]]]]",
			"receivers::otlp/apart::protocols": "map[http:<nil>]",
			"service::extensions":              "[health_check sender]",
			"extensions":                       "map[sender:<nil>]",
		} {
			assert.Equal(t, want, fmt.Sprint(conf.Get(key)), key)
		}
	}
}

func TestCausalLearnsOfTheLowestMemoryLimiter(t *testing.T) {
	node, err := capacity.Read()
	require.NoError(t, err)
	for limiters, want := range map[string]any{
		"memory_limiter: {limit_mib: 500}, memory_limiter/logs: {limit_mib: 900}":                       400,
		"memory_limiter: {limit_mib: 500}, memory_limiter/logs: {limit_mib: 300, spike_limit_mib: 100}": 200,
		"memory_limiter: {limit_percentage: 50, spike_limit_percentage: 10}, memory_limiter/logs: ":     node.TotalMiB()/2 - node.TotalMiB()/10,
		"memory_limiter: {limit_mib: lots}, memory_limiter/logs: ":                                      nil,
	} {
		conf := parse(t, `
processors: {causal: , `+limiters+`}
service:
  pipelines:
    traces: {receivers: [ebpf], processors: [memory_limiter, causal], exporters: [nop]}
    logs: {receivers: [otlp], processors: [memory_limiter/logs], exporters: [nop]}`)
		_, err := convert(t, conf)
		require.NoError(t, err)
		assert.Equal(t, want, conf.Get("processors::causal::memory::yield_at_mib"), limiters)
	}
}
