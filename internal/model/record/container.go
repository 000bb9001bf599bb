package record

import (
	"regexp"
	"strings"
)

// Every container runtime puts a container's id in its cgroup's name, whatever the layout.
var containerID = regexp.MustCompile(`[0-9a-f]{64}`)

// ContainerIn returns the id in a cgroup's path, or "". Where containers nest, it is the id of the innermost container.
func ContainerIn(cgroup string) string {
	if ids := containerID.FindAllString(cgroup, -1); ids != nil {
		return strings.Clone(ids[len(ids)-1])
	}
	return ""
}
