package causalprocessor

import (
	"errors"
	"fmt"
	"time"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

// Config is the processor's configuration.
type Config struct {
	// ExplainAbove is the least duration of a span that gets a verdict. With 0,
	// every joined span does.
	ExplainAbove time.Duration `mapstructure:"explain_above"`
	// ExplainAll gives every span its states, and every span that lasts ExplainAbove its verdict
	// in full. Without it only slow spans and a sample gain anything.
	ExplainAll bool `mapstructure:"explain_all"`
	// MaxWait is how long a request may be held in all: for the timeline to catch up with it, and
	// to be explained. With 0 the timeline is not waited for, and explaining may take the default MaxWait.
	MaxWait time.Duration `mapstructure:"max_wait"`
	// CPUBudget is the share of the collector's CPUs that explaining may take. With 100%,
	// only MaxWait bounds explaining.
	CPUBudget   cpubudget.Share `mapstructure:"cpu_budget"`
	Timeline    Timeline        `mapstructure:"timeline"`
	Memory      Memory          `mapstructure:"memory"`
	Baseline    Baseline        `mapstructure:"baseline"`
	KernelSpans KernelSpans     `mapstructure:"kernel_spans"`
	Senders     Senders         `mapstructure:"senders"`
	Delivery    Delivery        `mapstructure:"delivery"`

	_ struct{} // prevents unkeyed literals
}

// Timeline says what is kept of the kernel's past, and from whom it is taken.
type Timeline struct {
	// MaxAge must cover the longest span and its SDK's batching delay.
	MaxAge time.Duration `mapstructure:"max_age"`
	// TrustRemote accepts timelines that did not come straight from an ebpf
	// receiver in this collector. Whoever can reach the pipeline's receivers can
	// then forge evidence.
	TrustRemote bool `mapstructure:"trust_remote"`

	_ struct{}
}

// Memory bounds what the processor holds.
type Memory struct {
	// LimitMiB is the ceiling on what the processor adds to the collector, Go's garbage included.
	// The timelines get a third. With 0 it follows the node's CPUs and the collector's memory limits.
	LimitMiB int `mapstructure:"limit_mib"`
	// YieldAtMiB is the heap at which a memory limiter refuses spans, or 0. The
	// timelines shrink to keep under it. The pipeline converter fills it in from memory_limiter.
	YieldAtMiB int `mapstructure:"yield_at_mib"`

	_ struct{}
}

// Baseline configures what is learned of each operation's usual breakdown.
type Baseline struct {
	// Enabled judges a span by its excess over the usual breakdown. Without it, the cause with the
	// largest share of the span wins.
	Enabled bool `mapstructure:"enabled"`
	// MaxOperations bounds the pairs of service and span name that have a baseline.
	MaxOperations int `mapstructure:"max_operations"`

	_ struct{}
}

// KernelSpans configures the child spans that show a span's waits.
type KernelSpans struct {
	Enabled bool `mapstructure:"enabled"`
	// MinDuration is the least wait that is shown.
	MinDuration time.Duration `mapstructure:"min_duration"`
	// MaxPerSpan is the most that one span gets, nested ones included. The verdict's
	// chain is kept first, then the longest.
	MaxPerSpan int `mapstructure:"max_per_span"`

	_ struct{}
}

const (
	defaultMaxWait = 500 * time.Millisecond
	maxWaitLimit   = 10 * time.Second
	maxLimitMiB    = 1 << 16
	maxKernelSpans = 128
	maxOperations  = 1 << 20
)

// Validate reports every key that is wrong.
func (c *Config) Validate() error {
	var errs []error
	check := func(ok bool, key, rule string, value any) {
		if !ok {
			errs = append(errs, fmt.Errorf("'%s' must be %s, not %v", key, rule, value))
		}
	}
	t, k := c.Timeline, c.KernelSpans
	// A bare number is read as nanoseconds, which nobody means.
	for key, d := range map[string]time.Duration{"explain_above": c.ExplainAbove, "max_wait": c.MaxWait, "kernel_spans.min_duration": k.MinDuration} {
		check(d <= 0 || d >= time.Microsecond, key, "0, or a duration with a unit such as 5ms", d)
	}
	check(c.ExplainAbove >= 0, "explain_above", "0 or more", c.ExplainAbove)
	check(c.MaxWait >= 0 && c.MaxWait <= maxWaitLimit, "max_wait", "from 0 to "+maxWaitLimit.String(), c.MaxWait)
	check(c.CPUBudget > 0 && c.CPUBudget <= 1, "cpu_budget", "a percentage above 0% and up to 100%", fmt.Sprintf("%.6g%%", 100*c.CPUBudget))
	check(t.MaxAge >= time.Second && t.MaxAge <= 24*time.Hour, "timeline.max_age", "from 1s to 24h", t.MaxAge)
	check(c.Memory.LimitMiB >= 0 && c.Memory.LimitMiB <= maxLimitMiB, "memory.limit_mib", fmt.Sprintf("from 1 to %d, or 0 for the default", maxLimitMiB), c.Memory.LimitMiB)
	check(c.Memory.YieldAtMiB >= 0 && c.Memory.YieldAtMiB <= 1<<32, "memory.yield_at_mib", "0, or a size in MiB", c.Memory.YieldAtMiB)
	check(c.Baseline.MaxOperations >= 1 && c.Baseline.MaxOperations <= maxOperations, "baseline.max_operations", fmt.Sprint("from 1 to ", maxOperations), c.Baseline.MaxOperations)
	check(k.MinDuration >= 0, "kernel_spans.min_duration", "0 or more", k.MinDuration)
	check(k.MaxPerSpan >= 1 && k.MaxPerSpan <= maxKernelSpans, "kernel_spans.max_per_span", fmt.Sprint("from 1 to ", maxKernelSpans), k.MaxPerSpan)
	_, err := c.Senders.read()
	return errors.Join(append(errs, err)...)
}
