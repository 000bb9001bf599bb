package dropin

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/underspan/underspan/internal/app/catalog"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// The catalog guesses a missing component's package from its type. The types that are in show
// that its rule holds.
func TestTheTableTheCatalogAndTheBinaryAgree(t *testing.T) {
	harness.Need(t, harness.Full())
	output, status := offline(t, nil, harness.Full(), "components")
	require.Zero(t, status, output)
	var built map[string]yaml.Node
	require.NoError(t, yaml.Unmarshal([]byte(output), &built))

	config := map[string]map[string]any{}
	for _, table := range strings.Split(contents(t, harness.Path("docs", "components.md")), "\n## ")[2:] {
		heading, _, _ := strings.Cut(table, "\n")
		section := strings.ToLower(heading)
		rows := regexp.MustCompile("(?m)^\\| (\\w+) \\| `(\\w+)`(?:, `(\\w+)`)?").FindAllStringSubmatch(table, -1)
		require.NotEmpty(t, rows, section)
		assert.Len(t, built[section].Content, len(rows), section)
		if section == "providers" {
			continue
		}
		config[section] = map[string]any{}
		for _, row := range rows {
			for _, kind := range strings.Fields(row[2] + " " + row[3]) {
				config[section][kind] = nil
				c, _ := catalog.Find(section, kind)
				assert.Equal(t, row[1], filepath.Base(c.Package), kind)
				assert.True(t, c.Full, kind)
			}
		}
	}
	text, err := yaml.Marshal(config)
	require.NoError(t, err)
	output, _ = offline(t, nil, harness.Full(), "validate", "--config", "yaml:"+string(text))
	assert.NotContains(t, output, "unknown type")
	assert.NotContains(t, output, "Note:")
	assert.Contains(t, config["processors"], "k8sattributes")
	assert.Contains(t, config["processors"], "k8s_attributes")
}

func TestRetiredKeysAreRefusedAndTheirSuccessorsKnown(t *testing.T) {
	harness.Need(t, harness.Full())
	for _, k := range catalog.RetiredKeys {
		prefix := k.Section + "::" + k.Type + "::"
		output, _ := offline(t, nil, harness.Full(), "validate", "--config", "yaml:"+prefix+k.Key+": 1")
		assert.Contains(t, output, "has invalid keys", k)
		assert.Contains(t, output, "Note: '"+prefix+k.Key+"' was removed", k)
		if k.Now != "" {
			output, _ = offline(t, nil, harness.Full(), "validate", "--config", "yaml:"+prefix+k.Now+":")
			assert.NotContains(t, output, "has invalid keys", k)
			assert.NotContains(t, output, "Note:", k)
		}
	}
}

func TestTheRemedyForTheMetricsAddressWorks(t *testing.T) {
	address := harness.FreeAddress()
	const config = "{receivers: {nop: }, exporters: {nop: }, service: {pipelines: {logs: {receivers: [nop], exporters: [nop]}}, telemetry: {metrics: {%s}}}}"
	harness.Need(t)
	output, _ := offline(t, nil, harness.Underspan(), "validate", "--config", "yaml:"+fmt.Sprintf(config, "address: '"+address+"'"))
	_, remedy, found := strings.Cut(output, "in its place write\n")
	require.True(t, found, output)
	collector := harness.Collector(t, fmt.Sprintf(config, remedy))
	require.NoError(t, collector.AwaitPort(address))
	assert.Contains(t, exchange(t, http.MethodGet, "http://"+address+"/metrics", ""), "\notelcol_process_uptime")
}

func TestTheCoreFlavourPointsToTheFullOne(t *testing.T) {
	harness.Need(t)
	for _, args := range [][]string{{"validate"}, {}, {"run"}} {
		args = append(args, "--config", "yaml:{exporters: {stef: }}")
		if args[0] == "run" {
			args = append(args, "--", "true")
		}
		output, status := offline(t, nil, append([]string{harness.Underspan()}, args...)...)
		assert.NotZero(t, status, output)
		assert.Contains(t, output, "Note: 'exporters::stef' is in the full flavour", args)
	}
}

// These are many releases older than the Collector that they are built with.
func TestTheOldestComponentsCarryData(t *testing.T) {
	harness.Need(t, harness.Full())
	otlp, stef, syslog, out := harness.FreeAddress(), harness.FreeAddress(), harness.FreeAddress(), filepath.Join(t.TempDir(), "out.jsonl")
	host, port, _ := strings.Cut(syslog, ":")
	far := harness.Collector(t, fmt.Sprintf(`
receivers: {stef: {endpoint: %q}, syslog: {protocol: rfc5424, tcp: {listen_address: %q}}}
exporters: {file: {path: %q, flush_interval: 10ms}}
service: {pipelines: {metrics: {receivers: [stef], exporters: [file]}, logs: {receivers: [syslog], exporters: [file]}}}`, stef, syslog, out), harness.Full())
	near := harness.Collector(t, fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters: {stef: {endpoint: %q, tls: {insecure: true}}, syslog: {endpoint: %s, port: %s, tls: {insecure: true}}}
service: {pipelines: {metrics: {receivers: [otlp], exporters: [stef]}, logs: {receivers: [otlp], exporters: [syslog]}}}`, otlp, stef, host, port), harness.Full())
	exchange(t, http.MethodPost, "http://"+otlp+"/v1/metrics",
		`{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"queue.depth","gauge":{"dataPoints":[{"timeUnixNano":"1","asInt":"7"}]}}]}]}]}`)
	exchange(t, http.MethodPost, "http://"+otlp+"/v1/logs",
		`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"1700000000000000000","attributes":[{"key":"message","value":{"stringValue":"disk full"}}]}]}]}]}`)
	assert.NoError(t, far.Await(func() bool {
		text, _ := os.ReadFile(out)
		return strings.Contains(string(text), "queue.depth") && strings.Contains(string(text), "disk full")
	}), near.Output())
}
