package kube

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	uid      = "0d3f9c1e-5b7a-4c2d-8e6f-a1b2c3d4e5f6"
	escaped  = "0d3f9c1e_5b7a_4c2d_8e6f_a1b2c3d4e5f6"
	otherUID = "ffffffff-5b7a-4c2d-8e6f-a1b2c3d4e5f6"
	static   = "0123456789abcdef0123456789abcdef"
	id       = "c0ffee" + static + "0123456789abcdef0123456789"
)

var layouts = map[string]struct {
	membership string
	want       place
}{
	"v2, systemd":       {"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + escaped + ".slice/cri-containerd-" + id + ".scope\n", place{[]string{uid}, id}},
	"v2, guaranteed":    {"0::/kubepods.slice/kubepods-pod" + escaped + ".slice/crio-" + id + ".scope/container\n", place{[]string{uid}, id}},
	"v2, cgroupfs":      {"0::/kubepods/besteffort/pod" + uid + "/" + id + "\n", place{[]string{uid}, id}},
	"v1, cgroupfs":      {"12:rdma:/\n4:cpu,cpuacct:/kubepods/pod" + uid + "/" + id + "\n1:name=systemd:/kubepods/pod" + uid + "/" + id + "\n", place{[]string{uid}, id}},
	"v1, systemd":       {"3:memory:/kubepods.slice/kubepods-pod" + escaped + ".slice/docker-" + id + ".scope\n", place{[]string{uid}, id}},
	"v1, mixed drivers": {"3:memory:/system.slice/containerd.service/kubepods-burstable-pod" + escaped + ".slice:cri-containerd:" + id + "\n", place{[]string{uid}, id}},
	"hybrid":            {"9:misc:/\n2:cpu:/kubepods/pod" + uid + "/" + id + "\n0::/system.slice/containerd.service\n", place{[]string{uid}, id}},
	"from a namespace":  {"0::/../../kubepods-besteffort-pod" + escaped + ".slice/cri-containerd-" + id + ".scope\n", place{[]string{uid}, id}},
	"the reader's pod":  {"0::/../cri-containerd-" + id + ".scope\n", place{nil, id}},
	"a cgroup root":     {"0::/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" + escaped + ".slice/cri-containerd-" + id + ".scope\n", place{[]string{uid}, id}},
	"a static pod":      {"0::/kubepods.slice/kubepods-pod" + static + ".slice/cri-containerd-" + id + ".scope\n", place{[]string{static}, id}},
	"a node in a pod":   {"0::/kubepods/pod" + otherUID + "/" + strings.Repeat("e", 64) + "/kubepods/pod" + uid + "/" + id + "\n", place{[]string{otherUID, uid}, id}},
	"no pod":            {"1:cpu:/\n0::/system.slice/docker-" + id + ".scope\n", place{nil, id}},
	"a name like one":   {"0::/system.slice/ipod" + uid + "/pod" + uid + "x/podman.service\n", place{}},
}

func TestPlaceOf(t *testing.T) {
	for name, c := range layouts {
		assert.Equal(t, c.want, placeOf(c.membership), name)
	}
}

func FuzzPlaceOf(f *testing.F) {
	for _, c := range layouts {
		f.Add(c.membership)
	}
	f.Fuzz(func(t *testing.T, membership string) {
		at := placeOf(membership)
		assert.Contains(t, []int{0, 64}, len(at.container))
		assert.Contains(t, membership, at.container)
		for _, uid := range at.pods {
			assert.Contains(t, strings.ReplaceAll(membership, "_", "-"), "pod"+uid)
		}
	})
}
