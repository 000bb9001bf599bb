package ebpfreceiver

import (
	"errors"
	"fmt"
	"time"

	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/profile"
)

// Profiles configures the sampling of stacks.
type Profiles struct {
	// Enabled, if it is left out, is whether the receiver is in a profiles pipeline. With no
	// such pipeline, the stacks serve slow spans alone.
	Enabled *bool `mapstructure:"enabled,omitempty"`
	// Types are among cpu, offcpu, memory and alloc.
	Types []string `mapstructure:"types"`
	// Frequency is how many stacks are taken in a second on a CPU.
	Frequency int `mapstructure:"frequency"`
	// StacksPerSecond is about the most that a CPU takes for each of the other types.
	StacksPerSecond int `mapstructure:"stacks_per_second"`
	// Idle keeps the waits of threads that have no work.
	Idle bool `mapstructure:"idle"`
	// Interval is how often profiles are sent.
	Interval time.Duration `mapstructure:"interval"`
	// StackKiB is how much of a stack is unwound, in any program but Go's.
	StackKiB int `mapstructure:"stack_kib"`
	// MemoryMiB bounds the symbols, and the stacks that are kept.
	MemoryMiB int `mapstructure:"memory_mib"`

	_ struct{}
}

func defaultProfiles() Profiles {
	return Profiles{Types: []string{"cpu", "offcpu", "memory"}, Frequency: 19, StacksPerSecond: 10, Interval: 15 * time.Second, StackKiB: 32, MemoryMiB: 96}
}

// Validate reports every key that is wrong.
func (c *Profiles) Validate() error {
	var errs []error
	within := func(key string, value, low, high int) {
		if value < low || value > high {
			errs = append(errs, fmt.Errorf("'%s' must be from %d to %d, not %d", key, low, high, value))
		}
	}
	within("frequency", c.Frequency, 1, sampler.MaxFrequency)
	within("stacks_per_second", c.StacksPerSecond, 1, 10000)
	within("stack_kib", c.StackKiB, 1, 64)
	within("memory_mib", c.MemoryMiB, 8, 4096)
	if c.Interval < time.Second || c.Interval > 2*time.Minute {
		errs = append(errs, fmt.Errorf("'interval' must be from 1s to 2m, not %s", c.Interval))
	}
	if len(c.Types) == 0 {
		errs = append(errs, errors.New("'types' must list one at least; to take no stacks, set 'enabled' to false"))
	}
	for _, name := range c.Types {
		if _, err := profile.ParseKind(name); err != nil {
			errs = append(errs, fmt.Errorf("'types': %w", err))
		}
	}
	return errors.Join(errs...)
}

func (c *Profiles) options() sampler.Options {
	o := sampler.Options{
		Frequency: c.Frequency, StacksPerSecond: c.StacksPerSecond, StackBytes: c.StackKiB << 10, MemoryBytes: c.MemoryMiB << 20, Idle: c.Idle, Interval: c.Interval,
	}
	for _, name := range c.Types {
		kind, _ := profile.ParseKind(name) // it has been validated
		o.Kinds = append(o.Kinds, kind)
	}
	return o
}
