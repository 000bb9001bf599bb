package replayextension

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/storehost"
)

type host struct {
	component.Component
	storehost.Holder
}

func (h host) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.MustNewID("store"): h}
}

func (host) Store() store.Store { return nil }

func newHost(*testing.T) host { return host{} }

func TestAWrongKeyIsNamed(t *testing.T) {
	for want, keys := range map[string]map[string]any{
		"'programs' is empty": nil,
		"full path":           {"programs::a::command": []any{"sh"}},
		"'user'":              {"programs::a::command": []any{"/bin/true"}, "programs::a::user": "no such user"},
		"'recorded_files'":    {"programs::a::command": []any{"/bin/true"}, "programs::a::recorded_files": []any{"*.conf"}},
		"'timeout'":           {"timeout": 5},
	} {
		config := NewFactory().CreateDefaultConfig()
		require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(config))
		assert.ErrorContains(t, confmap.Validate(config), want)
	}
}
