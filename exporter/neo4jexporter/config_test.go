package neo4jexporter

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter/exportertest"
)

type keys = map[string]any

func load(t *testing.T, given keys) *Config {
	config := createDefaultConfig().(*Config)
	config.Endpoint = "bolt://graph"
	require.NoError(t, confmap.NewFromStringMap(given).Unmarshal(config))
	return config
}

func TestAWrongKeyIsNamed(t *testing.T) {
	for _, c := range []struct {
		given keys
		want  string
	}{
		{keys{"endpoint": ""}, "'endpoint' must be a URI"},
		{keys{"endpoint": "graph:7687"}, "'endpoint' must be a URI"},
		{keys{"endpoint": "http://graph:7474"}, "'endpoint' must be a URI"},
		{keys{"endpoint": "bolt://me:secret%@graph"}, "'endpoint' must be a URI"},
		{keys{"endpoint": "bolt://me:secret@graph"}, "'endpoint' must hold no credentials"},
		{keys{"endpoint": "bolt://graph/traces"}, "goes in 'database'"},
		{keys{"endpoint": "bolt+unix://graph"}, "'endpoint' must have a socket's path"},
		{keys{"password": "secret"}, "'password' needs a 'username'"},
		{keys{"max_age": 72}, "'max_age'"},
		{keys{"max_age": "-1h"}, "'max_age'"},
		{keys{"max_processes": 0}, "'max_processes'"},
		{keys{"max_resources": -1}, "'max_resources'"},
		{keys{"keep_above": 5}, "'keep_above'"},
		{keys{"tls::ca_file": "ca.pem"}, "does not encrypt: use bolt+s"},
		{keys{"endpoint": "neo4j+s://graph", "tls::insecure": true}, "'tls::insecure'"},
		{keys{"endpoint": "neo4j+s://graph", "tls::server_name_override": "other"}, "'tls::server_name_override'"},
		{keys{"endpoint": "neo4j+ssc://graph", "tls::ca_file": "ca.pem"}, "checks no certificate: use neo4j+s"},
	} {
		err := confmap.Validate(load(t, c.given))
		require.ErrorContains(t, err, c.want, c.given)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestTheUsualWayToTurnTLSOffIsTaken(t *testing.T) {
	assert.NoError(t, confmap.Validate(load(t, keys{"tls::insecure": true})))
}

func TestThePasswordIsNotPrinted(t *testing.T) {
	config, printed := load(t, keys{"username": "me", "password": "secret"}), confmap.New()
	require.NoError(t, printed.Marshal(config))
	assert.NotContains(t, fmt.Sprint(config, printed.ToStringMap()), "secret")
}

func TestAMissingCAFailsTheStart(t *testing.T) {
	factory := NewFactory()
	config := load(t, keys{"endpoint": "bolt+s://graph", "tls::ca_file": t.TempDir() + "/absent.pem"})
	e, err := factory.CreateTraces(t.Context(), exportertest.NewNopSettings(factory.Type()), config)
	require.NoError(t, err)
	assert.ErrorContains(t, e.Start(t.Context(), componenttest.NewNopHost()), "'tls'")
	assert.NoError(t, e.Shutdown(t.Context()))
}
