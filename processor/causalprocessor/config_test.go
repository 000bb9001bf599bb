package causalprocessor

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func load(t *testing.T, yaml string) error {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	config := createDefaultConfig().(*Config)
	return errors.Join(conf.Unmarshal(config), config.Validate())
}

func TestConfig(t *testing.T) {
	assert.NoError(t, load(t, "{}"))
	assert.NoError(t, load(t, "{explain_above: 0s, max_wait: 0s, timeline: {trust_remote: true}, kernel_spans: {enabled: false}}"))
	for yaml, keys := range map[string][]string{
		"{explain_above: -1ms, max_wait: 1m}":                  {"'explain_above'", "'max_wait'"},
		"explain_above: soon":                                  {"'explain_above'"},
		"{timeline: {max_age: 120}, memory: {limit_mib: -1}}":  {"'timeline.max_age'", "'memory.limit_mib'"},
		"kernel_spans: {min_duration: -1s, max_per_span: 129}": {"'kernel_spans.min_duration'", "'kernel_spans.max_per_span'"},
		"{explain: 1ms, timeline: {limit: 1}}":                 {"invalid keys: explain", "invalid keys: limit"},
	} {
		for _, key := range keys {
			assert.ErrorContains(t, load(t, yaml), key, yaml)
		}
	}
}
