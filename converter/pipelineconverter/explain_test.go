package pipelineconverter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/featuregate"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

// explained resolves a config as the command line does with --explain.
func explained(t *testing.T, yaml string) (conf *confmap.Conf, warnings string, err error) {
	core, logs := observer.New(zap.WarnLevel)
	resolver, err := confmap.NewResolver(confmap.ResolverSettings{
		URIs:               []string{"yaml:" + yaml},
		ProviderFactories:  []confmap.ProviderFactory{yamlprovider.NewFactory(), envprovider.NewFactory()},
		ConverterFactories: []confmap.ConverterFactory{NewExplainFactory(), NewFactory()},
		ConverterSettings:  confmap.ConverterSettings{Logger: zap.New(core)},
	})
	require.NoError(t, err)
	conf, err = resolver.Resolve(t.Context())
	for _, entry := range logs.All() {
		warnings += entry.Message
	}
	return conf, warnings, err
}

// outline writes pipelines as "name: receivers > processors > exporters", and written reads that.
// It leaves out the last steps, which have tests of their own.
func outline(conf *confmap.Conf) string {
	var lines []string
	for _, p := range tracesPipelines(conf) {
		p.processors = slices.DeleteFunc(p.processors, func(id string) bool { return id == lastStepPrefix+p.name })
		lines = append(lines, fmt.Sprintf("%s: %s > %s > %s", p.name, strings.Join(p.receivers, ","), strings.Join(p.processors, ","), strings.Join(p.exporters, ",")))
	}
	return strings.Join(lines, "; ")
}

func written(outline string) string {
	var lines []string
	for line := range strings.SplitSeq(outline, "; ") {
		name, lists, _ := strings.Cut(line, ": ")
		parts := strings.Split(lists, ">")
		lines = append(lines, fmt.Sprintf("%s: {receivers: [%s], processors: [%s], exporters: [%s]}", name, parts[0], parts[1], parts[2]))
	}
	return "connectors: {forward: , otlp_json: }\nservice: {pipelines: {" + strings.Join(lines, ", ") + "}}\n"
}

func TestExplain(t *testing.T) {
	const apart = "; traces/explain: ebpf > causal > nop/explain"
	for _, c := range []struct{ components, given, want, warning string }{
		{given: "traces: otlp >  > zipkin", want: "traces: otlp,ebpf > causal > zipkin"},
		{given: "traces: otlp > memory_limiter/a,filter,tail_sampling,batch > zipkin", want: "traces: otlp,ebpf > memory_limiter/a,causal,filter,tail_sampling,batch > zipkin"},
		{given: "traces: otlp > batch,memory_limiter > zipkin", want: "traces: otlp,ebpf > causal,batch,memory_limiter > zipkin"},
		{given: "traces: otlp > redaction,memory_limiter > zipkin", want: "traces: otlp,ebpf > causal,redaction,memory_limiter > zipkin"},
		{given: "traces: otlp > filter,memory_limiter,batch > zipkin", want: "traces: otlp > filter,memory_limiter,causal,batch > zipkin" + apart},
		{given: "traces/a: otlp > batch > zipkin; traces/b: jaeger >  > file", want: "traces/a: otlp,ebpf > causal,batch > zipkin; traces/b: jaeger > causal > file"},
		{given: "traces: otlp >  > forward; traces/2: forward > batch > zipkin", want: "traces: otlp,ebpf > causal > forward; traces/2: forward > batch > zipkin"},
		{given: "traces: otlp >  > forward; traces/2: forward,zipkin >  > file", want: "traces: otlp,ebpf > causal > forward; traces/2: forward,zipkin > causal > file"},
		{given: "traces: otlp >  > forward; traces/2: forward > causal > zipkin", want: "traces: otlp >  > forward; traces/2: forward,ebpf > causal > zipkin"},
		{given: "traces: otlp,ebpf > batch > zipkin", want: "traces: otlp,ebpf > causal,batch > zipkin"},
		{given: "traces: otlp >  > zipkin; traces/raw: ebpf >  > file", want: "traces: otlp,ebpf > causal > zipkin; traces/raw: ebpf >  > file"},
		{given: "traces: otlp > tail_sampling,causal > zipkin", want: "traces: otlp > tail_sampling,causal > zipkin" + apart, warning: "stands behind tail_sampling"},
		{
			given: "traces/explain: otlp > filter,memory_limiter > zipkin",
			want:  "traces/explain: otlp > filter,memory_limiter,causal > zipkin; traces/explain2: ebpf > causal > nop/explain",
		},
		{components: "receivers: {ebpf/shop: }\nprocessors: {causal/shop: }", given: "traces: otlp >  > zipkin", want: "traces: otlp,ebpf/shop > causal/shop > zipkin"},
		{components: "receivers: {ebpf/shop: , ebpf: }", given: "traces: otlp >  > zipkin", want: "traces: otlp,ebpf > causal > zipkin"},
		{components: "processors: {causal: {timeline: {trust_remote: true}}}", given: "traces: kafka >  > zipkin", want: "traces: kafka > causal > zipkin"},
		{components: "receivers: {ebpf: {export_timeline: true}}", given: "traces: otlp,ebpf >  > kafka", want: "traces: otlp,ebpf >  > kafka", warning: "adds nothing"},
		{components: "processors: {causal/in: {delivery: {role: deliver}}}", given: "traces: otlp > causal/in > zipkin", want: "traces: otlp,ebpf > causal > zipkin"},
		{given: "logs: file_log >  > otlp_json; traces: otlp_json > batch > zipkin", want: "traces: otlp_json,ebpf > causal,batch > zipkin"},
		{given: "metrics: otlp > batch > prometheus", warning: "adds nothing"},
	} {
		conf, warnings, err := explained(t, written(c.given)+c.components)
		require.NoError(t, err, c.given)
		assert.Equal(t, c.want, outline(conf))
		assert.Contains(t, warnings, c.warning, c.given)
		assert.Equal(t, c.warning == "", warnings == "", "%s: %s", c.given, warnings)
	}
}

func TestExplainRefusesToGuess(t *testing.T) {
	for components, want := range map[string]string{
		"receivers: {ebpf/a: , ebpf/b: }":                   "cannot choose among the receivers ebpf/a, ebpf/b",
		"processors: {causal/a: , causal/b: }":              "cannot choose among the processors causal/a, causal/b",
		"processors: {causal: {delivery: {role: deliver}}}": "call that one causal/NAME",
		"processors: [batch]":                               "'processors' must be a map",
	} {
		_, _, err := explained(t, written("traces: otlp >  > zipkin")+components)
		assert.ErrorContains(t, err, want)
	}
	_, _, err := explained(t, "service: {pipelines: {traces: {receivers: [otlp], processors: {batch: }, exporters: [nop]}}}")
	assert.ErrorContains(t, err, "'service::pipelines::traces::processors' must be a list")
}

func TestExplainTakesListsWithCommas(t *testing.T) {
	t.Setenv("RECEIVERS", "otlp,jaeger")
	conf, _, err := explained(t, "service: {pipelines: {traces: {receivers: '${env:RECEIVERS}', processors: 'memory_limiter, batch', exporters: zipkin}}}")
	require.NoError(t, err)
	assert.Equal(t, "traces: otlp,jaeger,ebpf > memory_limiter,causal,batch > zipkin", outline(conf))
}

func TestSectionsBehindReferencesSurvive(t *testing.T) {
	t.Setenv("PIN", "007")
	t.Setenv("OTLP", "{protocols: {grpc: , http: {endpoint: '${env:PIN}'}}}")
	t.Setenv("RECEIVERS", "{otlp: '${env:OTLP}', ebpf: {targets: {pids: [7]}}}")
	t.Setenv("PROCESSORS", "{batch: , memory_limiter: {limit_mib: 500}}")
	t.Setenv("EXTENSIONS", "{pprof: }")
	t.Setenv("SERVICE", "{extensions: [pprof], pipelines: {traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [zipkin]}}}")
	conf, _, err := explained(t, "{receivers: '${env:RECEIVERS}', processors: '${env:PROCESSORS}', extensions: '${env:EXTENSIONS}', service: '${env:SERVICE}'}")
	require.NoError(t, err)
	assert.Equal(t, "traces: otlp,ebpf > memory_limiter,causal,batch > zipkin", outline(conf))
	for key, want := range map[string]string{
		"receivers":           "map[ebpf:map[targets:map[pids:[7]]] otlp:map[protocols:map[grpc:<nil> http:map[endpoint:7 middlewares:[map[id:sender]]]]]]",
		"processors":          "map[batch:<nil> causal:map[delivery:map[role:explain] memory:map[yield_at_mib:400]] causal/deliver-traces:map[delivery:map[measure:encoded request_bytes:131072 role:deliver]] memory_limiter:map[limit_mib:500]]",
		"extensions":          "map[pprof:<nil> sender:<nil>]",
		"service::extensions": "[pprof sender]",
	} {
		assert.Equal(t, want, fmt.Sprint(view(conf).Get(key)))
	}
	var server struct {
		Endpoint string `mapstructure:"endpoint"`
	}
	http, err := conf.Sub("receivers::otlp::protocols::http")
	require.NoError(t, err)
	require.NoError(t, http.Unmarshal(&server, confmap.WithIgnoreUnused()))
	assert.Equal(t, "007", server.Endpoint)
}

func TestExplainWhereMergingAppends(t *testing.T) {
	const gate = "confmap.enableMergeAppendOption"
	require.NoError(t, featuregate.GlobalRegistry().Set(gate, true))
	defer func() { require.NoError(t, featuregate.GlobalRegistry().Set(gate, false)) }()
	conf, _, err := explained(t, written("traces: otlp > memory_limiter,batch > zipkin"))
	require.NoError(t, err)
	assert.Equal(t, "traces: otlp,ebpf > memory_limiter,causal,batch > zipkin", outline(conf))
}

// Whatever stock pipelines it is given, the result draws no complaint, keeps what was there in
// its order, and is not changed by a second pass.
func TestExplainSuitsAnyPipelines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(least int, from ...string) string {
		random.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
		return strings.Join(from[:least+random.IntN(len(from)-least+1)], ",")
	}
	processors := func() string {
		return some(0, "memory_limiter", "batch", "filter", "tail_sampling", "probabilistic_sampler", "redaction", "k8s_attributes")
	}
	for range 200 {
		given := fmt.Sprintf("traces: %s > %s > forward; traces/b: forward > %s > zipkin; traces/c: %s > %s > %s",
			some(1, "otlp", "jaeger"), processors(), processors(), some(1, "otlp", "zipkin"), processors(), some(1, "forward", "kafka"))
		conf, warnings, err := explained(t, written(given))
		require.NoError(t, err, given)
		require.Empty(t, warnings, given)
		result := tracesPipelines(conf)
		for i, p := range tracesPipelines(parse(t, written(given))) {
			assert.Equal(t, p.name != "traces/b", hasCausal(result[i]), given)
			assert.Equal(t, fmt.Sprint(p.processors), fmt.Sprint(slices.DeleteFunc(result[i].processors, func(id string) bool { return typeOf(id) == "causal" })), given)
		}
		once := conf.ToStringMap()
		require.NoError(t, NewExplainFactory().Create(confmap.ConverterSettings{Logger: zap.NewNop()}).Convert(t.Context(), conf))
		assert.Equal(t, once, conf.ToStringMap(), given)
	}
}

func FuzzConverters(f *testing.F) {
	f.Add(written("traces: otlp > filter,memory_limiter,batch > forward; traces/2: forward,ebpf > causal > forward"))
	f.Add(written("traces: otlp > batch > kafka,otlp_json") + "exporters: {kafka: {sending_queue: {queue_size: 5, batch: }}}")
	f.Add("{receivers: 3, service: {extensions: a, pipelines: {traces: {receivers: 'a, b'}, traces/2: }}}")
	f.Fuzz(func(t *testing.T, yaml string) {
		if conf, _, err := explained(t, yaml); err == nil {
			again := conf.ToStringMap()
			_, err = convert(t, conf)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprint(again), fmt.Sprint(conf.ToStringMap()))
		}
	})
}
