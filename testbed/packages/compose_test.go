package packages

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

// No engine runs here, so Compose's loader only reads the file, and the collectors only validate what it would give them.
func TestTheComposeFileIsValidAndSoAreItsCollectors(t *testing.T) {
	full := harness.Full()
	harness.Need(t, machine.Program("compose-config"), full)
	var project struct {
		Services map[string]struct {
			Build       *struct{}
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Type, Source, Target string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(machine.Run(t, []string{"NEO4J_PASSWORD=12345678"}, machine.Program("compose-config"),
		harness.Path("distro", "compose", "compose.yaml"))), &project))
	var collectors []string
	for name, service := range project.Services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		env, paths := []string{"UNDERSPAN_QUEUE_DIR=" + t.TempDir()}, []string{}
		for _, v := range service.Volumes {
			if v.Type == "bind" {
				_, err := os.Stat(v.Source)
				require.NoError(t, err)
				paths = append(paths, v.Target, v.Source)
			}
		}
		if service.Build == nil {
			continue
		}
		for key, value := range service.Environment {
			env = append(env, key+"="+value)
		}
		command := []string{full, "validate"}
		for _, arg := range service.Command {
			command = append(command, strings.NewReplacer(paths...).Replace(arg))
		}
		machine.Run(t, env, command...)
		collectors = append(collectors, name)
	}
	assert.ElementsMatch(t, []string{"agent", "gateway"}, collectors)
}
