package capacity

import "fmt"

const (
	// With no limit, a node gets baseMiB and perCPUMiB for each CPU, from smallNodeMiB to maxDefaultMiB.
	baseMiB, perCPUMiB          = 64, 5
	smallNodeMiB, maxDefaultMiB = 128, 512
	// A cgroup is also charged for the rest of the collector and for the BPF maps, which get
	// reservedMiB, and for the ring buffers, which grow with the CPUs.
	reservedMiB, reservedPerCPUMiB = 96, 1
	// minDefaultMiB holds under any limit: without a few seconds of history no span gets a verdict.
	minDefaultMiB = 16
)

// DefaultMemory returns the default of the causal processor's memory.limit_mib, and in a few words what set it.
func (c Capacity) DefaultMemory() (mib int, basis string) {
	mib = min(max(baseMiB+perCPUMiB*c.CPUs, smallNodeMiB), maxDefaultMiB)
	basis = fmt.Sprintf("the node's %d CPUs", c.CPUs)
	if c.CPUs == 1 {
		basis = "the node's one CPU"
	}
	for _, limit := range []struct {
		name         string
		size, allows int
	}{
		{"the machine's memory", c.RAMMiB, c.RAMMiB / 4},
		{"the cgroup's limit", c.CgroupMiB, min(c.CgroupMiB/2, c.CgroupMiB-reservedMiB-reservedPerCPUMiB*c.CPUs)},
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
