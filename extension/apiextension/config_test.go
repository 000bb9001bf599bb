package apiextension

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func TestItListensElsewhereThanLoopbackOnlyWithAuth(t *testing.T) {
	for _, c := range []struct {
		keys map[string]any
		want string
	}{
		{nil, ""},
		{map[string]any{"endpoint": "[::1]:1"}, ""},
		{map[string]any{"endpoint": "/run/api.sock", "transport": "unix"}, ""},
		{map[string]any{"endpoint": ":1", "auth::authenticator": "bearertokenauth"}, ""},
		{map[string]any{"endpoint": ":1", "tls::client_ca_file": "ca.pem"}, ""},
		{map[string]any{"endpoint": ":1"}, "needs 'auth'"},
		{map[string]any{"endpoint": "0.0.0.0:1", "tls::cert_file": "cert.pem"}, "needs 'auth'"},
		{map[string]any{"endpoint": "localhost.example:1"}, "needs 'auth'"},
		{map[string]any{"endpoint": "4320"}, "host:port"},
		{map[string]any{"dashboard::trace_links::Jaeger": "https://jaeger/trace/{trace_id}"}, ""},
		{map[string]any{"dashboard::trace_links::Jaeger": "https://jaeger/trace/"}, "{trace_id}"},
		{map[string]any{"dashboard::trace_links::Jaeger": "javascript://a/%0aalert('{trace_id}')"}, "http or https"},
	} {
		config := createDefaultConfig().(*Config)
		require.NoError(t, confmap.NewFromStringMap(c.keys).Unmarshal(config))
		if err := config.Validate(); c.want == "" {
			assert.NoError(t, err, c.keys)
		} else {
			assert.ErrorContains(t, err, c.want, c.keys)
		}
	}
}
