package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

// kubelet runs pods of one container. It refuses whatever in a spec it would not carry out.
type kubelet struct {
	*cluster
	images map[string]image
	// hosts stands in for the cluster's DNS.
	hosts string
	pods  int
}

type image struct {
	root       string
	entrypoint []string
}

type pod struct {
	*machine.Container
	path, address string
}

func newKubelet(c *cluster) *kubelet {
	t := c.t
	ours, tenant := filepath.Join(t.TempDir(), "root"), filepath.Join(t.TempDir(), "root")
	machine.Run(t, nil, "make", "-C", harness.Path(), "image-root", "FLAVOUR=core", "BINARY="+harness.Underspan(), "IMAGE_ROOT="+ours)
	machine.Run(t, nil, "install", "-D", machine.Tenant(), filepath.Join(tenant, "tenant"))
	dockerfile, err := os.ReadFile(harness.Path("Dockerfile"))
	require.NoError(t, err)
	var entrypoint []string
	require.NoError(t, json.Unmarshal(regexp.MustCompile(`(?m)^ENTRYPOINT (.*)`).FindSubmatch(dockerfile)[1], &entrypoint))
	require.NoError(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)) // of the tests' own network namespace
	return &kubelet{cluster: c, images: map[string]image{"underspan": {ours, entrypoint}, "tenant": {tenant, []string{"/tenant"}}}}
}

// drivers name a container's cgroup as the kubelet's two do.
var drivers = []func(uid, id string) string{
	func(uid, id string) string { return "kubepods/burstable/pod" + uid + "/" + id },
	func(uid, id string) string {
		return "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice/cri-containerd-" + id + ".scope"
	},
}

// run has the API server admit a pod, starts it, and reports its status. The drivers take turns.
func (k *kubelet) run(namespace, name string, template corev1.PodTemplateSpec) *pod {
	t, pods := k.t, "/api/v1/namespaces/"+namespace+"/pods"
	template.Name, template.Spec.NodeName = name, nodeName
	var admitted corev1.Pod
	k.call(http.MethodPost, pods, template, &admitted)
	require.Len(t, admitted.Spec.Containers, 1)
	spec := admitted.Spec.Containers[0]
	require.True(t, admitted.Spec.InitContainers == nil && spec.Command == nil && !admitted.Spec.HostNetwork && !admitted.Spec.HostIPC)

	k.pods++
	repository, _, _ := strings.Cut(spec.Image, ":")
	c := &machine.Container{
		ID: harness.NewContainerID(), Root: k.images[repository].root, Args: append(k.images[repository].entrypoint, spec.Args...),
		Env:     []string{"KUBERNETES_SERVICE_HOST=" + nodeAddress, "KUBERNETES_SERVICE_PORT=" + relayPort},
		HostPID: admitted.Spec.HostPID, Network: fmt.Sprint("pod", k.pods), MemoryBytes: spec.Resources.Limits.Memory().Value(),
		Mounts: []machine.Mount{
			{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: []string{"ro"}},
			{Destination: "/etc/hosts", Source: harness.File(t, "hosts", k.hosts), Options: []string{"bind", "ro"}},
		},
	}
	c.Cgroup = drivers[k.pods%len(drivers)](string(admitted.UID), c.ID)
	k.secure(c, spec.SecurityContext)
	for _, v := range spec.Env {
		if v.ValueFrom != nil {
			require.Equal(t, "spec.nodeName", v.ValueFrom.FieldRef.FieldPath)
			v.Value = nodeName
		}
		c.Env = append(c.Env, v.Name+"="+v.Value)
	}
	volumes := map[string]string{}
	for _, v := range admitted.Spec.Volumes {
		volumes[v.Name] = k.fill(&admitted, v)
	}
	for _, m := range spec.VolumeMounts {
		c.Mounts = append(c.Mounts, machine.Mount{Destination: m.MountPath, Source: volumes[m.Name], Options: []string{"bind", map[bool]string{true: "ro", false: "rw"}[m.ReadOnly]}})
	}
	p := &pod{Container: c, path: pods + "/" + name, address: fmt.Sprint("192.0.2.", 1+k.pods)}
	machine.Run(t, nil, "sh", "-ec", `ip netns add "$0"; ip link add "$0" type veth peer name eth0 netns "$0"
		ip address add "$2" peer "$1" dev "$0"; ip link set "$0" up
		printf '%s\n' "address add $1 peer $2 dev eth0" "link set eth0 up" "link set lo up" "route add default via $2" | ip -n "$0" -batch -`,
		c.Network, p.address, nodeAddress)
	t.Cleanup(func() { machine.Run(t, nil, "sh", "-ec", `ip link del "$0"; ip netns del "$0"`, c.Network) })
	c.Start(t)
	k.call(http.MethodPatch, p.path+"/status", object{"status": object{
		"phase": "Running", "podIP": p.address, "podIPs": []object{{"ip": p.address}},
		"containerStatuses": []object{{"name": spec.Name, "containerID": "containerd://" + c.ID}},
	}}, nil)
	return p
}

func (k *kubelet) secure(c *machine.Container, s *corev1.SecurityContext) {
	require.Equal(k.t, []corev1.Capability{"ALL"}, s.Capabilities.Drop, "a runtime's default capabilities are not known here")
	for _, name := range s.Capabilities.Add {
		c.Capabilities = append(c.Capabilities, "CAP_"+string(name))
	}
	c.UID, c.GID, c.ReadOnly, c.Escalates = *s.RunAsUser, *s.RunAsGroup, *s.ReadOnlyRootFilesystem, *s.AllowPrivilegeEscalation
}

// fill returns a volume's directory.
func (k *kubelet) fill(owner *corev1.Pod, v corev1.Volume) string {
	files, here := map[string]string{}, "/api/v1/namespaces/"+owner.Namespace
	switch {
	case v.HostPath != nil:
		return v.HostPath.Path
	case v.ConfigMap != nil:
		var m corev1.ConfigMap
		k.call(http.MethodGet, here+"/configmaps/"+v.ConfigMap.Name, nil, &m)
		files = m.Data
	case v.Projected != nil && v.Projected.Sources[0].ServiceAccountToken != nil:
		var granted struct{ Status struct{ Token string } }
		k.call(http.MethodPost, here+"/serviceaccounts/"+owner.Spec.ServiceAccountName+"/token", object{"spec": object{}}, &granted)
		files = map[string]string{"token": granted.Status.Token, "ca.crt": string(k.ca), "namespace": owner.Namespace}
	default:
		require.NotNil(k.t, v.EmptyDir, "the volume %s", v.Name)
	}
	dir := k.t.TempDir()
	require.NoError(k.t, os.Chmod(dir, 0o777))
	for name, content := range files {
		require.NoError(k.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// proxy sends a Service's traffic to one pod by address translation, as kube-proxy does.
func (k *kubelet) proxy(service *corev1.Service, to *pod, ports []corev1.ContainerPort) {
	rules := "table ip services { chain in { type nat hook prerouting priority dstnat;\n"
	for _, from := range service.Spec.Ports {
		for _, port := range ports {
			if port.Name == from.TargetPort.String() {
				rules += fmt.Sprintf("ip daddr %s tcp dport %d dnat to %s:%d\n", service.Spec.ClusterIP, from.Port, to.address, port.ContainerPort)
			}
		}
	}
	machine.Run(k.t, nil, "nft", "-f", harness.File(k.t, "rules", rules+"}\n}\n"))
	k.t.Cleanup(func() { machine.Run(k.t, nil, "nft", "delete table ip services") })
	k.name(service, service.Spec.ClusterIP)
}

// name lets later pods find a Service.
func (k *kubelet) name(service *corev1.Service, address string) {
	k.hosts += fmt.Sprintf("%s %s.%s.svc\n", address, service.Name, service.Namespace)
}
