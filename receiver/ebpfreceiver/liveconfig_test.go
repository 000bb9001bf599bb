package ebpfreceiver

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALiveProbesFaultsQuoteTheirKeys(t *testing.T) {
	config := createDefaultConfig().(*Config)
	config.LiveProbes = []LiveProbe{{Probe: "uprobe:f", Executable: "app", Budget: "2%"}}
	assert.NoError(t, config.Validate())
	config.LiveProbes = append(config.LiveProbes,
		LiveProbe{Probe: "f", Until: "g", PID: -1, Executable: "/bin/app", Duration: -1, Budget: "2", Args: []string{"float"}, Redact: []string{"("}},
		LiveProbe{Probe: "uprobe:f"})
	err := config.Validate()
	for _, key := range []string{"probe", "until", "pid", "executable", "duration", "budget", "args", "redact"} {
		assert.ErrorContains(t, err, "'live_probes[1]."+key+"'")
	}
	assert.ErrorContains(t, err, "'live_probes[2]' needs 'pid' or 'executable'")
}
