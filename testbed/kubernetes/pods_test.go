package kubernetes

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

type attributes = map[string]string

// This is one long test, since an API server takes seconds to start.
func TestTheChartsPodsExplainTheSpansOfOthers(t *testing.T) {
	harness.Need(t, machine.Tenant(), machine.Program("kube-apiserver"))
	k := newKubelet(newCluster(t))
	sink := machine.NewSink(t, nodeAddress)
	helm := func(verb string, more ...string) string {
		return machine.Run(t, nil, append([]string{machine.Program("helm"), "--kubeconfig", k.kubeconfig, "--namespace", "watch", verb, "underspan"}, more...)...)
	}
	for _, namespace := range []string{"watch", "shop", "batch"} {
		k.namespace(namespace)
	}
	assert.Contains(t, helm("install", chart), "http://underspan.watch.svc:4318")
	helm("upgrade", chart, "--values", harness.File(t, "values.yaml", asJSON(t, object{
		"targets":   object{"pods": []object{{"namespace": "shop", "labels": object{"app": "web"}}}},
		"exporters": object{"otlp_http": sink.Exporter},
		"gateway":   object{"enabled": true},
		// What the governor sheds depends on the machine's speed. So does whether the naps have
		// a baseline by the time they are awaited, after which they would be usual and get no verdict.
		"agent": object{"config": object{
			"receivers":  object{"ebpf": object{"overhead_budget": "100%"}},
			"processors": object{"causal": object{"explain_all": true}},
		}},
	})))

	var gateways appsv1.Deployment
	var agents appsv1.DaemonSet
	var inner, outer corev1.Service
	k.call(http.MethodGet, "/apis/apps/v1/namespaces/watch/deployments/underspan-gateway", nil, &gateways)
	k.call(http.MethodGet, "/apis/apps/v1/namespaces/watch/daemonsets/underspan", nil, &agents)
	k.call(http.MethodGet, "/api/v1/namespaces/watch/services/underspan-gateway", nil, &inner)
	k.call(http.MethodGet, "/api/v1/namespaces/watch/services/underspan", nil, &outer)
	assert.Equal(t, corev1.ServiceInternalTrafficPolicyLocal, *outer.Spec.InternalTrafficPolicy)
	assert.Subset(t, agents.Spec.Template.Labels, outer.Spec.Selector)
	assert.NotSubset(t, gateways.Spec.Template.Labels, outer.Spec.Selector)
	assert.Subset(t, gateways.Spec.Template.Labels, inner.Spec.Selector)
	for _, v := range agents.Spec.Template.Spec.Volumes {
		assert.Nil(t, v.HostPath, v.Name)
	}
	ready := func(p *pod) *pod {
		require.NoError(t, p.Await(func() bool {
			response, err := http.Get("http://" + p.address + ":13133/")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}))
		return p
	}
	k.name(&inner, ready(k.run("watch", "gateway", gateways.Spec.Template)).address)
	agent := ready(k.run("watch", "agent", agents.Spec.Template))
	k.proxy(&outer, agent, agents.Spec.Template.Spec.Containers[0].Ports)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.Pid()))
	require.NoError(t, err)
	assert.Contains(t, string(status), "CapEff:\t000000c000080000", "BPF, PERFMON and SYS_PTRACE")

	lock := harness.File(t, "lock", "")
	tenant := func(namespace, name, app, role, endpoint string) *pod {
		return k.run(namespace, name, tenantPod(name, app, role, endpoint, filepath.Dir(lock)))
	}
	const overHTTP, overGRPC = "http://underspan.watch.svc:4318", "http://underspan.watch.svc:4317"
	holder := tenant("batch", "backup", "web", "hold", "")
	web := tenant("shop", "web-1", "web", "wait", overHTTP)

	elsewhere := tenantPod("far", "web", "wait", overHTTP, "/")
	elsewhere.Name, elsewhere.Spec.NodeName = "far", "node-2"
	k.call(http.MethodPost, "/api/v1/namespaces/shop/pods", elsewhere, nil)

	t.Log("the API server has never been reached")
	sink.Await(t, "web-1", "lock", attributes{attr.Join: "none", attr.PodWatch: "down"})
	require.NoError(t, agent.AwaitOutput("The Kubernetes API server cannot be watched"))

	t.Log("it comes up")
	cut := k.openRelay()
	explained := attributes{
		attr.RootCause: "lock.file", attr.PodWatch: "", attr.Host: nodeName, attr.Container: web.ID, attr.CulpritPID: strconv.Itoa(holder.Pid()),
		attr.CulpritNamespace: "batch", attr.CulpritPod: "backup", attr.CulpritContainerName: "main", attr.CulpritContainer: holder.ID,
	}
	span := sink.Await(t, "web-1", "lock", explained)
	assert.Contains(t, span.Text(attr.Summary), fmt.Sprintf("held by tenant (pid %d, pod batch/backup)", holder.Pid()))
	t.Log(span.Text(attr.Summary))
	sink.Await(t, "web-1", "lock.file flock", attributes{attr.CulpritPod: "backup"})
	sink.Await(t, "web-1", "nap", attributes{attr.RootCause: "sleep"})
	assert.Contains(t, machine.Run(t, nil, agent.Exec("underspan", "control")...), "scheduler")

	t.Log("a pod that is no target comes, gains the label, and loses it")
	other := tenant("shop", "other", "db", "wait", overGRPC)
	sink.Await(t, "other", "nap", attributes{attr.Unexplained: "not_watched"})
	label := func(p *pod, app string) {
		k.call(http.MethodPatch, p.path, object{"metadata": object{"labels": object{"app": app}}}, nil)
	}
	label(other, "web")
	sink.Await(t, "other", "nap", attributes{attr.RootCause: "sleep", attr.Container: other.ID})
	label(other, "db")
	sink.Await(t, "other", "nap", attributes{attr.Unexplained: "not_watched"})

	t.Log("while the API server is down, the known pods are explained, and the changes are caught up with later")
	cut()
	explained[attr.PodWatch] = "down"
	sink.Await(t, "web-1", "lock", explained)
	holder.Kill()
	k.call(http.MethodDelete, holder.path+"?gracePeriodSeconds=0", nil, nil)
	tenant("batch", "restore", "web", "hold", "")
	label(other, "web")
	k.openRelay()
	sink.Await(t, "other", "lock", attributes{attr.RootCause: "lock.file", attr.CulpritPod: "restore", attr.PodWatch: ""})
	require.NoError(t, agent.Await(func() bool { return strings.Count(agent.Output(), "Following this node's pods") >= 2 }))
	assert.Contains(t, agent.Output(), `"node": "node-1", "pods": 4}`, "at first, and with no other node's")

	t.Log("without its rights, a collector says which it lacks")
	helm("uninstall")
	require.ErrorContains(t, k.try(http.MethodGet, "/apis/rbac.authorization.k8s.io/v1/clusterroles/watch:underspan", nil, nil), "404")
	var granted struct{ Status struct{ Token string } }
	k.call(http.MethodPost, "/api/v1/namespaces/shop/serviceaccounts/default/token", object{"spec": object{}}, &granted)
	admin, err := os.ReadFile(k.kubeconfig)
	require.NoError(t, err)
	outside := harness.Collector(t, fmt.Sprintf(`
receivers: {ebpf: {control: {enabled: false}, targets: {pods: [{namespace: shop}]}, kubernetes: {node: %s, kubeconfig: %q}}}
exporters: {nop: {}}
service: {pipelines: {traces: {receivers: [ebpf], exporters: [nop]}}}`,
		nodeName, harness.File(t, "kubeconfig", strings.Replace(string(admin), k.token, granted.Status.Token, 1))))
	require.NoError(t, outside.AwaitOutput("cannot list resource"))
	require.NoError(t, outside.Stop())
	require.NoError(t, agent.Stop())
}

func tenantPod(name, app, role, endpoint, shared string) corev1.PodTemplateSpec {
	protocol := "http/protobuf"
	if strings.HasSuffix(endpoint, ":4317") {
		protocol = "grpc"
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{
			Volumes: []corev1.Volume{{Name: "shared", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: shared}}}},
			Containers: []corev1.Container{{
				Name: "main", Image: "tenant", Args: []string{role, "/shared/lock"}, VolumeMounts: []corev1.VolumeMount{{Name: "shared", MountPath: "/shared"}},
				Env: []corev1.EnvVar{
					{Name: "OTEL_SERVICE_NAME", Value: name}, {Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: endpoint}, {Name: "OTEL_EXPORTER_OTLP_PROTOCOL", Value: protocol},
				},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(1000)), RunAsGroup: new(int64(1000)), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}
