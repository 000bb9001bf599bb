package fault

import (
	"strconv"
)

// CPUWeight returns a cgroup whose share of a contended CPU is a multiple of the default share.
func CPUWeight(times int) (*Cgroup, error) {
	c, err := newCgroup("cpu", "cpu")
	if err != nil {
		return nil, err
	}
	if c.unified {
		return c.unless(c.set("cpu.weight", strconv.Itoa(100*times)))
	}
	return c.unless(c.set("cpu.shares", strconv.Itoa(1024*times)))
}

// MemoryLimit returns a cgroup whose memory, page cache included, is limited. Memory that a process had before it
// joined does not count.
func MemoryLimit(bytes int) (*Cgroup, error) {
	c, err := newCgroup("memory", "memory")
	if err != nil {
		return nil, err
	}
	if c.unified {
		return c.unless(c.set("memory.max", strconv.Itoa(bytes)))
	}
	return c.unless(c.set("memory.limit_in_bytes", strconv.Itoa(bytes)))
}

// Freezer returns a group that can be frozen: through freezer.state in v1, and
// cgroup.freeze in v2.
func Freezer() (*Cgroup, error) {
	// Every v2 group can be frozen, so any controller will do.
	return newCgroup("freezer", "cpu")
}
