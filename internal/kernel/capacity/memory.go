package capacity

import (
	"fmt"

	"github.com/underspan/underspan/internal/kernel/rings"
)

const (
	// With no limit, a node gets baseMiB and perCPUMiB for each CPU, from smallNodeMiB to maxDefaultMiB.
	baseMiB, perCPUMiB          = 64, 6
	smallNodeMiB, maxDefaultMiB = 128, 512
	// reservedMiB is what a cgroup is charged for the rest of the collector and for the BPF maps, without the ring buffers.
	reservedMiB = 96
	// minDefaultMiB holds under any limit: without a few seconds of history no span gets a verdict.
	minDefaultMiB = 16
)

// DefaultMemory returns the default of the causal processor's memory.limit_mib, and in a few words what set it.
func (c Capacity) DefaultMemory() (mib int, basis string) {
	// The timelines and their garbage take two thirds, so the ring buffers must fit in the last.
	ringsMiB := rings.DefaultBytes(c.CPUs) >> 20
	mib = min(max(baseMiB+perCPUMiB*c.CPUs, smallNodeMiB, 3*ringsMiB), maxDefaultMiB)
	basis = fmt.Sprintf("the node's %d CPUs", c.CPUs)
	if c.CPUs == 1 {
		basis = "the node's one CPU"
	}
	for _, limit := range []struct {
		name         string
		size, allows int
	}{
		{"the machine's memory", c.RAMMiB, c.RAMMiB / 4},
		{"the cgroup's limit", c.CgroupMiB, min(c.CgroupMiB/2, c.CgroupMiB-reservedMiB-ringsMiB)},
		// These two bound only Go's heap, of which the timelines then take a third.
		{"GOMEMLIMIT", c.GoMiB, c.GoMiB},
		{"memory_limiter's soft limit", c.LimiterMiB, c.LimiterMiB},
	} {
		if limit.size > 0 && limit.allows < mib {
			mib, basis = limit.allows, fmt.Sprintf("%s of %d MiB", limit.name, limit.size)
		}
	}
	return max(mib, minDefaultMiB), basis
}
