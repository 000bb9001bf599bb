package capacity

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDefaultFollowsTheNodeAndItsLimits(t *testing.T) {
	for _, c := range []struct {
		Capacity
		mib   int
		basis string
	}{
		{Capacity{CPUs: 1}, 128, "the node's one CPU"},
		{Capacity{CPUs: 8, RAMMiB: 4096, CgroupMiB: 256}, 128, "the node's 8 CPUs"},
		{Capacity{CPUs: 16}, 192, "the node's 16 CPUs"},
		{Capacity{CPUs: 32}, 256, "the node's 32 CPUs"},
		{Capacity{CPUs: 64, CgroupMiB: 1024, LimiterMiB: 666}, 448, "the node's 64 CPUs"},
		{Capacity{CPUs: 256}, 512, "the node's 256 CPUs"},
		{Capacity{CPUs: 2, RAMMiB: 400}, 100, "the machine's memory of 400 MiB"},
		{Capacity{CPUs: 2, CgroupMiB: 200}, 96, "the cgroup's limit of 200 MiB"},
		{Capacity{CPUs: 64, CgroupMiB: 200}, 40, "the cgroup's limit of 200 MiB"},
		{Capacity{CPUs: 64, CgroupMiB: 512, GoMiB: 410}, 256, "the cgroup's limit of 512 MiB"},
		{Capacity{CPUs: 64, CgroupMiB: 64}, 16, "the cgroup's limit of 64 MiB"},
		{Capacity{CPUs: 64, GoMiB: 300}, 300, "GOMEMLIMIT of 300 MiB"},
		{Capacity{CPUs: 64, GoMiB: 300, LimiterMiB: 160}, 160, "memory_limiter's soft limit of 160 MiB"},
	} {
		mib, basis := c.DefaultMemory()
		assert.Equal(t, []any{c.mib, c.basis}, []any{mib, basis}, "%+v", c.Capacity)
	}
}

func TestReadSeesGosLimitAndIgnoresGOMAXPROCS(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(300 << 20))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c, err := Read()
	require.NoError(t, err)
	assert.Equal(t, 300, c.GoMiB)
	assert.GreaterOrEqual(t, c.CPUs, runtime.NumCPU())
	assert.Positive(t, c.TotalMiB())
}
