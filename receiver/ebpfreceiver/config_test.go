package ebpfreceiver

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/kernel/governor"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/timeline"
)

func loadConfig(t *testing.T, yaml string) (*Config, error) {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte("ebpf: {" + yaml + "}"))
	require.NoError(t, err)
	all, err := retrieved.AsConf()
	require.NoError(t, err)
	conf, err := all.Sub("ebpf")
	require.NoError(t, err)
	config := createDefaultConfig().(*Config)
	return config, errors.Join(conf.Unmarshal(config), config.Validate())
}

func TestConfigOptions(t *testing.T) {
	config, err := loadConfig(t, "")
	require.NoError(t, err)
	assert.Equal(t, probe.Targets{Node: true}, config.options().Targets)

	config, err = loadConfig(t, "targets: {pids: [7], executables: [nginx], cgroups: [/a]}, probes: {block: {enabled: false}}, buffer_kib: 64")
	require.NoError(t, err)
	options := config.options()
	assert.Equal(t, probe.Targets{PIDs: []uint32{7}, Executables: []string{"nginx"}, Cgroups: []string{"/a"}}, options.Targets)
	assert.Equal(t, 64<<10, options.BufferBytes)
	assert.Contains(t, options.Groups, probe.Sockets)
	assert.NotContains(t, options.Groups, probe.Block)
}

func TestEveryListOfTheGroupsHasOneOrder(t *testing.T) {
	var names []string
	for i, g := range probe.Groups {
		names = append(names, g.Name)
		config, err := loadConfig(t, "probes: {"+g.Name+": {rate_limit: 7}}")
		require.NoError(t, err)
		assert.InDelta(t, 7, config.limits()[i].Rate, 0, g.Name)
	}
	assert.Len(t, names, governor.Groups)
	assert.Equal(t, names, timeline.Groups.Names())
	header, err := os.ReadFile("../../bpf/state.h")
	require.NoError(t, err)
	assert.Contains(t, string(header), "enum group { "+strings.ToUpper(strings.Join(names, ", "))+", GROUPS };")
}

func TestConfigErrors(t *testing.T) {
	for yaml, want := range map[string]string{
		"keep_capabilities: [BPF]":              "must have BPF and PERFMON",
		"overhead_budget: 1":                    "'overhead_budget' must be a percentage",
		"overhead_budget: 0.01":                 "such as 1%",
		"overhead_budget: much":                 "not a percentage",
		"always_shed: [sockets]":                "'always_shed' takes tcp, block",
		"overhead_budget: 0%":                   "'overhead_budget' must be above",
		"overhead_budget: NaN%":                 "'overhead_budget' must be above",
		"probes: {tcp: {sampling: 0.5}}":        "'probes.tcp.sampling' must be a percentage",
		"probes: {tcp: {sampling: 101%}}":       "'probes.tcp.sampling' must be from",
		"probes: {block: {burst_limit: 5}}":     "'probes.block.burst_limit'",
		"probes: {scheduler: {enabled: false}}": "'probes.scheduler.enabled'",
		"control: {directory: run}":             "'control.directory'",
		"targets: null":                         "'targets' is empty",
		"targets: {}":                           "'targets' is empty",
		"targets: {pids: []}":                   "'targets' is empty",
		"targets: {pids: null}":                 "'targets' is empty",
		"targets: {pids: [0]}":                  "'targets.pids' has 0",
		"targets: {pids: [4294967297]}":         "'targets.pids' has 4294967297",
		"targets: {pids: [nginx]}":              "'targets.pids[0]'",
		"targets: {executables: [/bin/nginx]}":  "'targets.executables' has \"/bin/nginx\"",
		"targets: {cgroups: [system.slice]}":    "'targets.cgroups' has \"system.slice\"",
		"targets: {pods: []}":                   "'targets' is empty",
		"targets: {pods: [{namespace: a}]}":     "'targets.pods' needs 'kubernetes.node'",
		"targets: {pods: [{}]}":                 "'targets.pods[0]': give 'namespace'",
		"targets: {pods: [{namespace: A}]}":     "'targets.pods[0]': 'namespace' must be",
		"targets: {pods: [{selector: a in b}]}": "'targets.pods[0]': 'selector' \"a in b\"",
		"targets: {pods: [{labels: {a: b c}}]}": "'targets.pods[0]': 'labels'",
		"targets: {pods: [{label: {a: b}}]}":    "invalid keys: label",
		"kubernetes: {}":                        "'kubernetes.node' must be",
		"kubernetes: null":                      "'kubernetes.node' must be",
		"kubernetes: {node: 'a,b=c'}":           "'kubernetes.node' must be",
		"targets: {pid: [7]}":                   "invalid keys: pid",
		"target: {pids: [7]}":                   "invalid keys: target",
		"probes: {disk: {enabled: true}}":       "invalid keys: disk",
		"buffer_kib: 1000":                      "'buffer_kib'",
		"drain_interval: 200":                   "'drain_interval'",

		"targets: {pids: [" + strings.Repeat("7, ", probe.MaxPIDs) + "7]}": "over the limit",
	} {
		_, err := loadConfig(t, yaml)
		assert.ErrorContains(t, err, want, "%.60s", yaml)
	}
}
