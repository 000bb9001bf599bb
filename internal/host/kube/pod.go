package kube

import (
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// pod is what is kept of a Pod object. Its spec, which may hold secrets, is not kept.
type pod struct {
	// uid is the one in its cgroup's name.
	uid             string
	namespace, name string
	labels          map[string]string
	running         bool
	// addresses are the pod's own. A pod on the host's network has none, nor has a pod that has ended.
	addresses []netip.Addr
	// containers has the name for each id.
	containers map[string]string
}

func podOf(object *unstructured.Unstructured) *pod {
	p := &pod{
		uid: string(object.GetUID()), namespace: object.GetNamespace(), name: object.GetName(),
		labels: object.GetLabels(), containers: map[string]string{},
	}
	// The API server has only a mirror of a static pod, under another uid than the kubelet's.
	// Anybody may write an annotation, but only the kubelet's uid is 32 digits with no dash.
	if original := object.GetAnnotations()["kubernetes.io/config.mirror"]; len(original) == staticUIDDigits && !strings.Contains(original, "-") {
		p.uid = original
	}
	phase := text(object.Object, "status", "phase")
	p.running = phase == "Running"
	// The status of a pod that has ended keeps an address which another pod, on any node, may have by now.
	ended := phase == "Succeeded" || phase == "Failed"
	if onHost, _, _ := unstructured.NestedBool(object.Object, "spec", "hostNetwork"); !onHost && !ended {
		for _, entry := range statuses(object, "podIPs") {
			if address, err := netip.ParseAddr(text(entry, "ip")); err == nil {
				p.addresses = append(p.addresses, address)
			}
		}
	}
	for _, status := range statuses(object, "containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses") {
		for _, url := range []string{text(status, "containerID"), text(status, "lastState", "terminated", "containerID")} {
			if _, id, ok := strings.Cut(url, "://"); ok && id != "" {
				p.containers[id] = text(status, "name")
			}
		}
	}
	return p
}

func text(object map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(object, path...)
	return s
}

// statuses joins some lists of a pod's status.
func statuses(object *unstructured.Unstructured, lists ...string) (entries []map[string]any) {
	for _, name := range lists {
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", name)
		list, _ := field.([]any)
		for _, item := range list {
			if entry, ok := item.(map[string]any); ok {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}
