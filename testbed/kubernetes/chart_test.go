package kubernetes

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

var (
	chart = harness.Path("distro", "helm", "underspan")
	full  = harness.Full()
)

// resolved returns a configuration as a collector takes it, once it has found it valid.
func resolved(t *testing.T, collector string, args ...string) string {
	return machine.Run(t, []string{"UNDERSPAN_NODE=" + nodeName}, append([]string{collector, "print-config", "--mode=unredacted"}, args...)...)
}

func TestEachKindOfValuesGivesValidConfigurations(t *testing.T) {
	harness.Need(t, machine.Program("helm"), full)
	for name, c := range map[string]struct{ collector, values, agent, gateway string }{
		"none":           {harness.Underspan(), "{}", `namespace: '*'`, ""},
		"the whole node": {harness.Underspan(), "{wholeNode: true, agent: {hostPorts: true, config: {service: {pipelines: {metrics: {receivers: [otlp, ebpf]}}}, processors: {causal: {explain_above: 7ms}}}}}", "explain_above: 7ms", ""},
		"k8s_attributes": {full, "{k8sAttributes: true}", "node_from_env_var: UNDERSPAN_NODE", ""},
		"awkward texts": {harness.Underspan(), `
targets: {pods: [{namespace: "123", labels: {app.kubernetes.io/version: "1.10"}, selector: "tier in (a,b),!c"}]}
exporters: {otlp_http/a: {endpoint: "http://a", headers: {x: "{{ fail }}: #\"y\""}}, debug: {verbosity: detailed}, nop: {}}
pipelines: {logs: [nop]}
gateway: {enabled: true, podLabels: {team: "007"}}`, `app.kubernetes.io/version: "1.10"`, `{{ fail }}: #"y"`},
	} {
		t.Run(name, func(t *testing.T) {
			values := harness.File(t, "values.yaml", c.values)
			machine.Run(t, nil, machine.Program("helm"), "lint", "--strict", chart, "--values", values)
			rendered := machine.Run(t, nil, machine.Program("helm"), "template", "u", chart, "--values", values)
			configs := map[string]string{}
			for document := range strings.SplitSeq(rendered, "\n---\n") {
				var m corev1.ConfigMap
				require.NoError(t, yaml.Unmarshal([]byte(document), &m))
				if m.Kind == "ConfigMap" {
					configs[m.Name] = resolved(t, c.collector, "--config=yaml:"+m.Data["chart.yaml"], "--config=yaml:"+m.Data["values.yaml"])
				}
			}
			assert.Contains(t, configs["u-underspan"], c.agent)
			assert.Equal(t, name != "the whole node", strings.Contains(configs["u-underspan"], "targets:"))
			assert.Contains(t, configs["u-underspan-gateway"], c.gateway)
			for role, config := range configs {
				// Only the values with a gateway have an exporter whose back end has a limit.
				assert.Equal(t, c.gateway != "", regexp.MustCompile(`- batch\s+- causal/deliver-traces\s+receivers`).MatchString(config), role)
			}
		})
	}
}

func TestWrongValuesAreRefusedByName(t *testing.T) {
	harness.Need(t, machine.Program("helm"))
	for values, want := range map[string]string{
		"target: {}":          "target",
		"targets: {pods: []}": "/targets/pods",
		"targets: {pods: [{labels: {version: 2}}]}":      "/targets/pods/0/labels/version",
		"pipelines: {logs: [loki]}":                      `pipelines.logs names "loki"`,
		"{wholeNode: true, targets: {executables: [a]}}": "either wholeNode or targets",
	} {
		out, err := machine.Try(nil, machine.Program("helm"), "template", chart, "--values", harness.File(t, "values.yaml", values))
		require.Error(t, err, values)
		assert.Contains(t, out, want)
	}
}

// The upstream chart is not at hand, so the values are held against our own, and their configuration against a plain one.
func TestTheUpstreamValuesAskForWhatTheChartDoes(t *testing.T) {
	harness.Need(t)
	read := func(into any, path ...string) {
		text, err := os.ReadFile(harness.Path(path...))
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(text, into))
	}
	var upstream struct {
		Config          object
		Command         struct{ ExtraArgs []string }
		SecurityContext corev1.SecurityContext
	}
	var ours struct {
		Agent struct{ Capabilities []corev1.Capability }
	}
	read(&upstream, "distro", "helm", "upstream-values.yaml")
	read(&ours, "distro", "helm", "underspan", "values.yaml")
	assert.Equal(t, ours.Agent.Capabilities, upstream.SecurityContext.Capabilities.Add)
	config := resolved(t, harness.Underspan(), append(upstream.Command.ExtraArgs,
		"--config="+harness.Path("distro", "packages", "image.yaml"), "--config=yaml:"+asJSON(t, upstream.Config))...)
	assert.Regexp(t, `processors:\s+- causal\s+receivers:\s+- otlp\s+- ebpf`, config)
	assert.Contains(t, config, "node: "+nodeName)
}
