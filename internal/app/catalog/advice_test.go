package catalog

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

var small = Build{"receivers": {"otlp"}, "processors": {"batch", "memory_limiter"}, "exporters": {"otlp", "otlp_grpc", "kafka"}}

func advise(yaml string) (string, error) {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
	if err != nil {
		return "", err
	}
	conf, err := retrieved.AsConf()
	if err != nil {
		return "", err
	}
	return strings.Join(Advise(conf, small), "\n"), nil
}

func TestAdvice(t *testing.T) {
	for yaml, want := range map[string]string{
		"exporters: {datadog/eu: }": "'exporters::datadog/eu' is in otelcol-contrib, but not in this build: add this line under `exporters:` in Underspan's builder-config.yaml, " +
			"and run `make custom`\n  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/datadogexporter v0.",
		"{receivers: {redis: }, service: {pipelines: {logs: {receivers: [otlp]}}}}":  "not in this build, and nothing uses it, so you can delete it. Otherwise: add",
		"{receivers: {redis: }, service: {pipelines: {logs: {receivers: [redis]}}}}": "not in this build: add",
		"processors: {k8sattributes: }":                                              "is in the full flavour",
		"processors: {spanmetrics: }":                                                "removed upstream: use the span_metrics connector",
		"processors: {Memory_Limiter: }":                                             "is misspelt: write memory_limiter",
		"exporters: {batch: }":                                                       "this build has batch under processors",
		"exporters: {otlp/a: {insecure: true}}":                                      "'exporters::otlp/a::insecure' was removed upstream: use 'tls::insecure'",
		"exporters: {kafka: {topic: a}, loki: }":                                     "metrics and logs have their own\n'exporters::loki' was removed",
		"service: {telemetry: {metrics: {address: ':9000'}}}":                        `prometheus: {host: "0.0.0.0", port: 9000,`,
		"{exporters: {kafka: {traces: {topic: a}}, ours: }, receivers: 3}":           "",
	} {
		notes, err := advise(yaml)
		require.NoError(t, err)
		assert.Contains(t, notes, want, yaml)
		assert.Equal(t, want == "", notes == "", yaml)
	}
}

func TestTypesFindTheirPackages(t *testing.T) {
	for name, want := range map[string]string{
		"receivers docker_stats": "dockerstatsreceiver", "receivers httpcheck": "httpcheckreceiver", "receivers http_check": "httpcheckreceiver",
		"receivers receiver_creator": "receivercreator", "receivers awscontainerinsightreceiver": "awscontainerinsightreceiver",
		"receivers prometheus_simple": "simpleprometheusreceiver", "receivers podman_stats": "podmanreceiver",
		"exporters alibabacloud_logservice": "alibabacloudlogserviceexporter", "connectors datadog": "connector/datadogconnector",
		"extensions k8s_observer": "observer/k8sobserver", "extensions redis_storage": "storage/redisstorageextension",
		"extensions json_log_encoding": "jsonlogencodingextension", "extensions asapclient": "asapauthextension",
	} {
		section, kind, _ := strings.Cut(name, " ")
		c, _ := Find(section, kind)
		assert.True(t, strings.HasSuffix(c.Package, "/"+want), "%s: %+v", name, c)
	}
}

func TestNothingRetiredIsStillInContrib(t *testing.T) {
	for name := range retiredTypes {
		section, kind, _ := strings.Cut(name, " ")
		_, found := Find(section, kind)
		assert.False(t, found, name)
	}
}

func TestUnknownSchemesGetNoAdvice(t *testing.T) {
	assert.Len(t, AdviseOnScheme(errors.New(`scheme "aes" is not supported for uri "aes:x"`)), 1)
	assert.Empty(t, AdviseOnScheme(errors.New(`scheme "vault" is not supported for uri "vault:x"`)))
}

func FuzzAdvise(f *testing.F) {
	f.Add("{exporters: {kafka/: {auth: {tls: }}, ' loki': }, service: {pipelines: , telemetry: {metrics: {address: '[::]:1'}}}}")
	f.Fuzz(func(t *testing.T, yaml string) {
		if notes, err := advise(yaml); err == nil && notes != "" {
			assert.True(t, strings.HasPrefix(notes, "'"), "a note begins with its key: %s", notes)
		}
	})
}
