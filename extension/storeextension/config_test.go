package storeextension

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func TestAWrongKeyIsNamedAndNoPasswordShown(t *testing.T) {
	const server = "tcp://user:secret@127.0.0.1:1"
	for want, keys := range map[string]map[string]any{
		"":               {"clickhouse::endpoint": "https://127.0.0.1:1,127.0.0.1:2/otel", "clickhouse::cluster": "{cluster}"},
		"'max_age'":      {"max_age": 7},
		"'max_size_mib'": {"max_size_mib": 0},
		"exclude":        {"directory": "here", "clickhouse::endpoint": server},
		"be a URL":       {"clickhouse::endpoint": server + "port"},
		"'endpoint': ":   {"clickhouse::endpoint": server + "?dial_timeout=soon"},
		"escaped":        {"clickhouse::endpoint": "tcp://user:2024/secret@127.0.0.1:1"},
		"'database'":     {"clickhouse::endpoint": server, "clickhouse::database": "a`b"},
		"'cluster'":      {"clickhouse::endpoint": server, "clickhouse::cluster": "a'b"},
	} {
		config := createDefaultConfig()
		require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(config))
		if err := confmap.Validate(config); want == "" {
			assert.NoError(t, err)
		} else if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestTLSIsNotSilentlyIgnored(t *testing.T) {
	config := createDefaultConfig()
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"clickhouse::endpoint": "http://127.0.0.1:1", "clickhouse::tls::insecure_skip_verify": true}).Unmarshal(config))
	_, err := open(t.Context(), config.(*Config), nil)
	assert.ErrorContains(t, err, "in the clear")
}
