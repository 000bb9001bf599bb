package cpubudget

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Cores returns the CPUs that this process has. GOMAXPROCS follows a cgroup's quota, but never to under two.
func Cores() float64 { return withinQuota(os.DirFS("/"), float64(runtime.GOMAXPROCS(0))) }

// withinQuota lowers a number of CPUs to the least quota of this process's cgroup and its ancestors.
func withinQuota(root fs.FS, cpus float64) float64 {
	read := func(name ...string) string {
		content, _ := fs.ReadFile(root, filepath.Join(name...)) // a file that is missing sets no quota
		return string(content)
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "cpu") {
			continue
		}
		for group, top := filepath.Join("/", fields[2]), false; !top; group, top = filepath.Dir(group), group == "/" {
			dir := filepath.Join("sys/fs/cgroup", fields[1], group)
			var quota, period int64
			text := read(dir, "cpu.max") + read(dir, "cpu.cfs_quota_us") + " " + read(dir, "cpu.cfs_period_us")
			if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 && period > 0 {
				cpus = min(cpus, float64(quota)/float64(period))
			}
		}
	}
	return cpus
}
