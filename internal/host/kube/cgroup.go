package kube

import (
	"regexp"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/model/record"
)

// place is what a process's cgroups say of it.
type place struct {
	// pods has the uids of the process's pods, the outermost first. There are several where the node is itself in a pod.
	pods      []string
	container string
}

const staticUIDDigits = 32

var (
	// The cgroupfs driver writes podUID, and the systemd driver PREFIX-podUID.slice with
	// underscores for the dashes. With cgroup v1, containerd may add :cri-containerd:ID to that.
	podGroup = regexp.MustCompile(`(?:^|-)pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?:$|\.slice(?:$|:))`)
)

// placeOf reads a /proc/PID/cgroup. It takes the first hierarchy that shows a pod, since on a
// hybrid layout not all do. Nothing above the pod's own group is looked at: from inside a
// cgroup namespace, that is a row of "..".
func placeOf(membership string) (found place) {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) < 3 {
			continue
		}
		var here place
		for group := range strings.SplitSeq(fields[2], "/") {
			if !strings.Contains(group, "pod") {
				continue
			}
			if match := podGroup.FindStringSubmatch(group); match != nil {
				here.pods = append(here.pods, strings.Clone(strings.ReplaceAll(match[1], "_", "-")))
			}
		}
		here.container = record.ContainerIn(fields[2])
		if here.pods != nil {
			return here
		} else if found.container == "" {
			found = here
		}
	}
	return found
}

func (p place) equal(other place) bool {
	return p.container == other.container && slices.Equal(p.pods, other.pods)
}
