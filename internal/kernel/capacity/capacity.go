// Package capacity reads how large this node is and which memory limits the process runs under, and
// derives from them how much memory Underspan takes by default.
package capacity

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/underspan/underspan/internal/kernel/rings"
)

// Capacity is what the process has to work with. A size of 0 means that there is no such limit.
type Capacity struct {
	// CPUs are the node's that are online, whatever the process's own affinity and quota are:
	// the probes record on all of them.
	CPUs   int
	RAMMiB int
	// CgroupMiB is the lowest limit of the process's cgroup and of its ancestors.
	CgroupMiB int
	// GoMiB is GOMEMLIMIT.
	GoMiB int
	// LimiterMiB is the heap at which a memory limiter refuses spans. Read leaves it to the caller.
	LimiterMiB int
}

// Read returns the capacity as it is now. With an error, it still returns what it could read.
func Read() (Capacity, error) {
	ram, ramErr := memlimit.FromSystem()
	cgroup, cgroupErr := memlimit.FromCgroup()
	if errors.Is(cgroupErr, memlimit.ErrNoLimit) || errors.Is(cgroupErr, memlimit.ErrNoCgroup) {
		cgroupErr = nil
	}
	c := Capacity{CPUs: rings.OnlineCPUs(), RAMMiB: mib(ram), CgroupMiB: mib(cgroup)}
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		c.GoMiB = mib(uint64(limit))
	}
	if err := errors.Join(ramErr, cgroupErr); err != nil {
		return c, fmt.Errorf("read the memory limits: %w", err)
	}
	return c, nil
}

// mib rounds up, so that a tiny limit is not taken for none.
func mib(bytes uint64) int { return int(math.Ceil(float64(bytes) / (1 << 20))) }

// TotalMiB is the cgroup's limit, or the machine's memory if that is less.
func (c Capacity) TotalMiB() int {
	if c.CgroupMiB == 0 {
		return c.RAMMiB
	}
	return min(c.CgroupMiB, c.RAMMiB)
}
