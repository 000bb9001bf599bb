package pipelineconverter

import (
	"maps"
	"math"
	"slices"

	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/kernel/capacity"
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
		node, _ := capacity.Read() // the causal processor logs what cannot be read
		total := node.TotalMiB()
		limit, spike = total*limiter.LimitPercentage/100, total*limiter.SpikePercentage/100
	}
	if spike == 0 {
		spike = limit / 5
	}
	return limit - spike
}
