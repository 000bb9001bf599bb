package ebpfreceiver

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

// No configuration that names targets comes to watch the whole node.
func FuzzConfig(f *testing.F) {
	f.Add(`{targets: {pids: [1], executables: [a]}, overhead_budget: 2 %, probes: {tcp: {sampling: 10%}}, keep_capabilities: [bpf]}`)
	f.Add(`{targets: , recorder: {pids: [1], omit_patterns: ["(a)"]}, live_probes: [{probe: "uprobe:main", pid: 1}]}`)
	f.Fuzz(func(t *testing.T, yaml string) {
		retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
		if err != nil {
			return
		}
		conf, err := retrieved.AsConf()
		config := createDefaultConfig().(*Config)
		if err != nil || conf.Unmarshal(config) != nil || confmap.Validate(config) != nil {
			return
		}
		_, targeted := conf.ToStringMap()["targets"]
		require.Equal(t, !targeted, config.options().Targets.Node)
	})
}
