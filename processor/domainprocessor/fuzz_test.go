package domainprocessor

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

// Rules are either refused at start, or lose no span.
func FuzzRules(f *testing.F) {
	preset, err := presets.ReadFile("presets/payments.yaml")
	require.NoError(f, err)
	f.Add(string(preset), "POST /payments")
	f.Add(`{events: [{name: a, match: [{span: ".*"}], id: "{k}", window: w, triggered_by: [a], deadline: 1s}], windows: {w: {time_zone: UTC, every: 1m}}}`, "b")
	f.Fuzz(func(t *testing.T, yaml, name string) {
		retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
		if err != nil {
			return
		}
		conf, err := retrieved.AsConf()
		config := createDefaultConfig().(*Config)
		if err != nil || conf.Unmarshal(config) != nil || config.Validate() != nil {
			return
		}
		fixture := newFixture(t, yaml)
		fixture.add("app", 1, 2, name, raw{"k": name})
		fixture.add("app", 2, 1, name, nil)
		fixture.process()
	})
}
