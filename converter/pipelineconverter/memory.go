package pipelineconverter

import (
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"golang.org/x/sys/unix"
)

// yieldToLimiter tells each causal processor where the lowest memory limiter begins to
// refuse spans. The heap is the process's, so a limiter in any pipeline counts.
func yieldToLimiter(conf *confmap.Conf, pipelines []pipeline) map[string]any {
	lowest := math.MaxInt
	all, _ := conf.Get("service::pipelines").(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, id := range ofType(ids(conf.Get("service::pipelines::"+name+"::processors")), "memory_limiter") {
			if soft := softLimitMiB(conf.Get("processors::" + id)); soft > 0 {
				lowest = min(lowest, soft)
			}
		}
	}
	changes := map[string]any{}
	for _, p := range pipelines {
		_, causal := p.split()
		if key := "processors::" + causal; causal != "" && lowest != math.MaxInt && conf.IsSet(key) && !conf.IsSet(key+"::memory::yield_at_mib") {
			changes[key+"::memory::yield_at_mib"] = lowest
		}
	}
	return changes
}

// softLimitMiB returns the heap at which a memory limiter refuses spans. It is 0 for
// settings that the limiter itself will refuse.
func softLimitMiB(settings any) int {
	var limiter struct {
		LimitMiB        int `mapstructure:"limit_mib"`
		SpikeMiB        int `mapstructure:"spike_limit_mib"`
		LimitPercentage int `mapstructure:"limit_percentage"`
		SpikePercentage int `mapstructure:"spike_limit_percentage"`
	}
	keys, _ := settings.(map[string]any)
	if confmap.NewFromStringMap(keys).Unmarshal(&limiter, confmap.WithIgnoreUnused()) != nil {
		return 0
	}
	limit, spike := limiter.LimitMiB, limiter.SpikeMiB
	if limit == 0 {
		total := totalMiB()
		limit, spike = total*limiter.LimitPercentage/100, total*limiter.SpikePercentage/100
	}
	if spike == 0 {
		spike = limit / 5
	}
	return limit - spike
}

// totalMiB is the limit of the container, or else the machine's memory.
func totalMiB() int {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // cannot fail with a valid pointer
	total := info.Totalram * uint64(info.Unit)
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path)
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			total = min(total, limit)
		}
	}
	return int(total >> 20)
}
