package fault

import (
	"strconv"
)

// Favoured returns a group that gets so many times an ordinary share of a
// contended CPU.
func Favoured(times int) (*Cgroup, error) {
	c, err := newCgroup("cpu", "cpu")
	if err != nil {
		return nil, err
	}
	if c.unified {
		return c.unless(c.set("cpu.weight", strconv.Itoa(100*times)))
	}
	return c.unless(c.set("cpu.shares", strconv.Itoa(1024*times)))
}

// Cramped returns a group with only so much memory, page cache included. What a
// member had before it joined does not count.
func Cramped(bytes int) (*Cgroup, error) {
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
