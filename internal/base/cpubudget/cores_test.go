package cpubudget

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheLeastQuotaCounts(t *testing.T) {
	for want, files := range map[float64]map[string]string{
		4: {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n"},
		2: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "200000 100000\n"},
		0.5: {
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/cpu.max": "300000 100000\n", "sys/fs/cgroup/a/cpu.max": "50000 100000\n",
		},
		0.25: {
			"proc/self/cgroup": "3:cpuset:/\n2:cpu,cpuacct:/a\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
			"sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us": "25000\n", "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us": "100000\n",
		},
	} {
		root := fstest.MapFS{}
		for name, content := range files {
			root[name] = &fstest.MapFile{Data: []byte(content)}
		}
		assert.InDelta(t, want, withinQuota(root, 4), 0)
	}
}

func FuzzQuota(f *testing.F) {
	f.Add([]byte("0::/a/../..\n"), []byte("50000 100000\n"))
	f.Fuzz(func(t *testing.T, cgroup, limit []byte) {
		cpus := withinQuota(fstest.MapFS{"proc/self/cgroup": {Data: cgroup}, "sys/fs/cgroup/cpu.max": {Data: limit}}, 4)
		assert.True(t, cpus > 0 && cpus <= 4, cpus)
	})
}
