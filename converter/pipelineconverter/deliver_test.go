package pipelineconverter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/featuregate"

	_ "go.opentelemetry.io/collector/exporter/exporterhelper" // its feature gate
)

// convertTwice checks that what print-config shows can be run as it is.
func convertTwice(t *testing.T, yaml string) *confmap.Conf {
	conf := parse(t, yaml)
	_, err := convert(t, conf)
	require.NoError(t, err, yaml)
	once := conf.ToStringMap()
	_, err = convert(t, conf)
	require.NoError(t, err, yaml)
	assert.Equal(t, once, conf.ToStringMap(), yaml)
	return conf
}

// added outlines the pipelines that have a processor in the role deliver or branch.
func added(conf *confmap.Conf) string {
	var lines []string
	all := conf.Get("service::pipelines").(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list := func(key string) string { return strings.Join(ids(all[name].(map[string]any)[key]), ",") }
		if strings.Contains(list("processors"), "causal/") {
			lines = append(lines, fmt.Sprintf("%s: %s > %s > %s", name, list("receivers"), list("processors"), list("exporters")))
		}
	}
	return strings.Join(lines, "; ")
}

func TestLastStepsAndBranches(t *testing.T) {
	const components = `
processors: {causal: , causal/gateway: {delivery: {role: deliver}}}
connectors: {forward: , routing: , evidence: , spanmetrics: {dimensions: [{name: causal.root_cause}, {name: kernel.probe.incomplete}]}, count: , exceptions: , datadog: , novel: ,
  count/waits: {spans: {waits: {attributes: [{key: kernel.cause}]}}}}
`
	for given, want := range map[string]string{
		"traces: otlp,ebpf > causal,batch > otlp_grpc":                                                                      "traces: otlp,ebpf > causal,batch,causal/deliver-traces > otlp_grpc",
		"traces: otlp,ebpf > causal > file,kernel_store,evidence":                                                           "",
		"traces: otlp > batch,causal/gateway > kafka":                                                                       "traces: otlp > batch,causal/deliver-traces > kafka",
		"traces: ebpf > causal > nop; traces/apart: otlp > batch > kafka,count":                                             "",
		"traces: ebpf > causal > forward; logs: otlp >  > forward; logs/2: forward >  > kafka; traces/2: forward >  > file": "",
		"traces: ebpf > causal > count/waits; metrics: count/waits >  > otlp_grpc":                                          "",
		"traces: ebpf > causal > routing; traces/a: routing > tail_sampling > forward; traces/b: forward > batch > zipkin":  "traces/b: forward > batch,causal/deliver-traces/b > zipkin",
		"traces: ebpf > causal > evidence; traces/kept: evidence >  > kafka":                                                "traces/kept: evidence > causal/deliver-traces/kept > kafka",
		"traces: otlp,ebpf > causal > spanmetrics,file,evidence,exceptions,novel": "traces: otlp,ebpf > causal,causal/deliver-traces > spanmetrics,file,evidence,exceptions,novel; " +
			"traces/counters-traces: ebpf > causal/counters-traces > spanmetrics,exceptions,novel; traces/exporters-traces: ebpf > causal/exporters-traces > file,evidence",
		"traces: otlp > causal/gateway > forward; traces/2: forward >  > datadog; traces/3: datadog >  > file": "traces: otlp > causal/gateway > forward; " +
			"traces/2: forward > causal/deliver-traces/2 > datadog; traces/counters-traces/2: otlp > causal/counters-traces/2 > datadog",
	} {
		_, service, _ := strings.Cut(written(given), "\n")
		assert.Equal(t, want, added(convertTwice(t, components+service)), given)
	}
}

// fitted returns the limit that a pipeline's exporters get, and their settings.
func fitted(t *testing.T, processors, exporters string) (limit, settings string) {
	names := slices.Sorted(maps.Keys(parse(t, exporters).ToStringMap()))
	conf := convertTwice(t, fmt.Sprintf(`
processors: {causal: , causal/small: {delivery: {request_bytes: 60000}}}
exporters: %s
service: {pipelines: {traces: {receivers: [ebpf], processors: [%s], exporters: [%s]}}}`, exporters, processors, strings.Join(names, ",")))
	const step = "processors::causal/deliver-traces::delivery::"
	return fmt.Sprint(conf.Get(step+"request_bytes"), " ", conf.Get(step+"measure")), fmt.Sprint(conf.Get("exporters"))
}

func TestEachExporterGetsItsLimit(t *testing.T) {
	for exporters, want := range map[string]string{
		"{otlp: , otlp_grpc/2: , debug: }":                  "524288 protobuf",
		"{otlp_grpc: , otlp_http: }":                        "524288 encoded",
		"{otlphttp: {encoding: json}}":                      "262144 encoded",
		"{zipkin: , otlp: }":                                "131072 encoded",
		"{novel: }":                                         "262144 encoded",
		"{file: {rotation: {max_megabytes: 1}}}":            "262144 encoded",
		"{load_balancing: }":                                "524288 regrouped",
		"{kafka: }":                                         "750000 regrouped",
		"{kafka: {traces: {encoding: otlp_json}}}":          "250000 regrouped",
		"{kafka: {producer: {max_message_bytes: 100000}}}":  "75000 regrouped",
		"{kafka: {producer: {max_message_bytes: 9000000}}}": "750000 encoded",
		"{kafka: {producer: {max_message_bytes: 9000000}, partition_traces_by_id: true}}": "750000 regrouped",
		"{otlp: {sending_queue: {batch: }}}":                                              "524288 regrouped",
		"{otlp: {sending_queue: {enabled: false, batch: }}}":                              "524288 protobuf",
		"{otlp: {sending_queue: {batch: {sizer: bytes, max_size: 50000}}}}":               "50000 regrouped",
	} {
		limit, _ := fitted(t, "causal", exporters)
		assert.Equal(t, want, limit, exporters)
	}
	for exporters, want := range map[string]string{"{otlp: }": "60000 protobuf", "{kafka: }": "60000 regrouped", "{novel: }": "30000 encoded"} {
		limit, _ := fitted(t, "causal/small", exporters)
		assert.Equal(t, want, limit, exporters)
	}
}

func TestQueues(t *testing.T) {
	for _, c := range []struct{ processors, given, want string }{
		{"causal", "{otlp: }", ""},
		{"causal, batch", "{otlp: , novel: , file: }", "{otlp: {sending_queue: {queue_size: 3000}}, novel: , file: }"},
		{"causal, batch", "{otlp: {sending_queue: {enabled: false}}, kafka: {sending_queue: 3}, zipkin: {sending_queue: {queue_size: many}}}", ""},
		{"causal", "{novel: {sending_queue: {sizer: bytes, queue_size: 1000000}}}", "{novel: {sending_queue: {sizer: bytes, queue_size: 3000000}}}"},
		{"causal", "{clickhouse: {sending_queue: {sizer: items, batch: }}}", "{clickhouse: {sending_queue: {sizer: items, queue_size: 3000, batch: }}}"},
		{"causal", "{kernel_store: {sending_queue: {queue_size: 1000000}}}", ""},
		{"causal, batch", "{load_balancing: }", "{load_balancing: {protocol: {otlp: {sending_queue: {queue_size: 3000}}}}}"},
		{"causal", "{otlp: {sending_queue: {batch: }}}", "{otlp: {sending_queue: {batch: {sizer: bytes, min_size: 131072}}}}"},
		{"causal", "{otlp: {sending_queue: {batch: {enabled: false}}}}", ""},
		{"causal", "{otlp: {sending_queue: {batch: {min_size: 900, max_size: 1000}}}}", "{otlp: {sending_queue: {batch: {sizer: items, min_size: 128, max_size: 1000}}}}"},
		{"causal", "{otlp: {sending_queue: {batch: {sizer: bytes, min_size: 3000000}}}}", "{otlp: {sending_queue: {batch: {sizer: bytes, min_size: 131072}}}}"},
		{"causal", "{kafka: {sending_queue: {batch: {sizer: bytes, min_size: 500000, max_size: 900000}}}}", ""},
	} {
		if c.want == "" {
			c.want = c.given
		}
		_, settings := fitted(t, c.processors, c.given)
		assert.Equal(t, fmt.Sprint(parse(t, c.want).ToStringMap()), settings, c.given)
	}
}

func TestAGatewayIsAConfigWithoutCausal(t *testing.T) {
	for given, want := range map[string]string{
		"traces: otlp > filter,batch/a > otlp_grpc,otlp_json,forward; traces/2: forward > tail_sampling > otlp_http": "{[batch/a tail_sampling] {524288 encoded} [otlp_json]}",
		"traces: otlp > batch > clickhouse":             "{[] {1073741824 protobuf} []}",
		"traces: otlp > causal,batch > kafka,otlp_json": "{[] {1073741824 protobuf} []}",
	} {
		assert.Equal(t, want, fmt.Sprint(ReadGateway(parse(t, written(given)))), given)
	}
}

func TestAnExporterThatBatchesByAFeatureGate(t *testing.T) {
	const gate = "pkg.exporterhelper.queueBatchEnabled"
	require.NoError(t, featuregate.GlobalRegistry().Set(gate, true))
	defer func() { require.NoError(t, featuregate.GlobalRegistry().Set(gate, false)) }()
	limit, settings := fitted(t, "causal", "{otlp: }")
	assert.Equal(t, "524288 regrouped", limit)
	assert.Contains(t, settings, "min_size:131072 sizer:bytes")
}
