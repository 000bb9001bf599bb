package ebpfreceiver

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/kernel/governor"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Config is the receiver's configuration.
type Config struct {
	// Targets are the processes to watch. Nil means every process on the node.
	Targets *Targets `mapstructure:"targets,omitempty"`
	// Kubernetes, if set, follows the node's pods, to name culprits by them and for Targets.Pods.
	Kubernetes configoptional.Optional[Kubernetes] `mapstructure:"kubernetes"`
	// OverheadBudget is the share of the node's CPU that the probes and the causal
	// processor may take before detail is shed. With 100%, none is.
	OverheadBudget Share `mapstructure:"overhead_budget"`
	// AlwaysShed names details that are shed whatever the cost.
	AlwaysShed []string `mapstructure:"always_shed"`
	Control    Control  `mapstructure:"control"`
	// Probes switches and limits the groups of probes.
	Probes   Probes   `mapstructure:"probes"`
	Metrics  Metrics  `mapstructure:"metrics"`
	Profiles Profiles `mapstructure:"profiles"`
	// Recorder, if set, keeps the recent traffic of some services.
	Recorder configoptional.Optional[Recorder] `mapstructure:"recorder"`
	// LiveProbes time functions of the targets.
	LiveProbes []LiveProbe `mapstructure:"live_probes"`
	// ReadTraceparent lets the socket probes look for a traceparent header in
	// HTTP/1 requests. Only the header's ids leave the kernel.
	ReadTraceparent bool `mapstructure:"read_traceparent"`
	// BufferKiB is the size of the kernel's ring buffers together, a power of two. Its default follows the node's CPUs.
	BufferKiB int `mapstructure:"buffer_kib"`
	// DrainInterval is how often the buffers are read when nobody asks sooner.
	DrainInterval time.Duration `mapstructure:"drain_interval"`
	// ExportTimeline allows a pipeline to send the timeline to any exporter, on
	// its way to a gateway. Without it, an exporter that might be a tracing back end is
	// refused at start.
	ExportTimeline bool `mapstructure:"export_timeline"`
	// KeepCapabilities, unless it is empty, are all that the collector has once the probes are attached.
	KeepCapabilities []string `mapstructure:"keep_capabilities"`

	_ struct{} // prevents unkeyed literals
}

// Targets lists processes. A process that any key matches is watched, with all of its
// descendants.
type Targets struct {
	// PIDs are numbered as the collector sees them.
	PIDs []int `mapstructure:"pids"`
	// Executables are file names with no directory, such as "nginx".
	Executables []string `mapstructure:"executables"`
	// Cgroups are directories of a cgroup file system. The cgroups below them count too.
	Cgroups []string `mapstructure:"cgroups"`
	// Pods choose the pods of this node that fit any entry.
	Pods []Pods `mapstructure:"pods"`

	_ struct{}
}

// Share is a part of a whole. It is written as a percentage, such as "1%".
type Share = cpubudget.Share

// Control configures the socket of `underspan control`.
type Control struct {
	Enabled   bool   `mapstructure:"enabled"`
	Directory string `mapstructure:"directory"`

	_ struct{}
}

// Probes has a key for each group. The scheduler group cannot be disabled, and while its
// limits keep it detached, every other group is detached too.
type Probes struct {
	Scheduler Group `mapstructure:"scheduler"`
	Sockets   Group `mapstructure:"sockets"`
	TCP       Group `mapstructure:"tcp"`
	Block     Group `mapstructure:"block"`
	Memory    Group `mapstructure:"memory"`
	Locks     Group `mapstructure:"locks"`
	Syscalls  Group `mapstructure:"syscalls"`

	_ struct{}
}

// Group configures one group of probes.
type Group struct {
	Enabled bool `mapstructure:"enabled"`
	// Sampling is the share of every ten seconds for which the group is attached.
	Sampling Share `mapstructure:"sampling"`
	// RateLimit is how often a second the group's programs may run, on the whole node and on
	// average. With 0 there is no limit.
	RateLimit int `mapstructure:"rate_limit"`
	// BurstLimit is how many runs beyond RateLimit the group may make before it is detached.
	// With 0 it is a second's worth.
	BurstLimit int `mapstructure:"burst_limit"`

	_ struct{}
}

const (
	maxPID       = 1 << 22
	minBufferKiB = 64
	maxBufferKiB = 1 << 20
)

// Unmarshal tells an empty targets key from a missing one. An empty key is more likely a
// slip, or a variable that is not set, than a wish to watch the whole node.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	// A bare 1 could mean 1% or 100%.
	for _, key := range conf.AllKeys() {
		if _, isText := conf.Get(key).(string); !isText && conf.Get(key) != nil && (key == "overhead_budget" || strings.HasSuffix(key, "::sampling")) {
			return fmt.Errorf("'%s' must be a percentage with its sign, such as 1%%, not %v", strings.ReplaceAll(key, "::", "."), conf.Get(key))
		}
	}
	if err := conf.Unmarshal(c); err != nil {
		return err
	}
	if _, given := conf.ToStringMap()["targets"]; given && c.Targets == nil {
		c.Targets = &Targets{}
	}
	if value, given := conf.ToStringMap()["kubernetes"]; given && value == nil {
		c.Kubernetes = configoptional.Some(Kubernetes{})
	}
	return nil
}

// Validate reports every key that is wrong.
func (c *Config) Validate() error {
	var errs []error
	if c.BufferKiB < minBufferKiB || c.BufferKiB > maxBufferKiB || bits.OnesCount(uint(c.BufferKiB)) != 1 {
		errs = append(errs, fmt.Errorf("'buffer_kib' must be a power of two from %d to %d, not %d", minBufferKiB, maxBufferKiB, c.BufferKiB))
	}
	if c.DrainInterval < time.Millisecond || c.DrainInterval > 5*time.Second {
		errs = append(errs, fmt.Errorf("'drain_interval' must be from 1ms to 5s, not %s", c.DrainInterval))
	}
	if !(c.OverheadBudget > 0 && c.OverheadBudget <= 1) {
		errs = append(errs, fmt.Errorf("'overhead_budget' must be above 0%% and at most 100%%, not %g%%", 100*c.OverheadBudget))
	}
	for _, name := range c.AlwaysShed {
		if timeline.DetailOf(name)&governor.TimelineSteps == 0 {
			errs = append(errs, fmt.Errorf("'always_shed' takes %s, not %q", strings.Join(governor.TimelineSteps.Names(), ", "), name))
		}
	}
	if c.Control.Enabled && !filepath.IsAbs(c.Control.Directory) {
		errs = append(errs, fmt.Errorf("'control.directory' must be a full path, not %q", c.Control.Directory))
	}
	if !c.Probes.Scheduler.Enabled {
		errs = append(errs, errors.New("'probes.scheduler.enabled' must be true: there is no timeline without it"))
	}
	for _, g := range probe.Groups {
		errs = append(errs, c.group(g.Name).validate("probes."+g.Name)...)
	}
	errs = append(errs, c.liveErrors()...)
	errs = append(errs, c.podErrors()...)
	errs = append(errs, c.capabilityErrors()...)
	if c.Targets != nil {
		errs = append(errs, c.Targets.validate()...)
	}
	return errors.Join(errs...)
}

func (g Group) validate(key string) (errs []error) {
	if !(g.Sampling >= 0.01 && g.Sampling <= 1) {
		errs = append(errs, fmt.Errorf("'%s.sampling' must be from 1%% to 100%%, not %g%%", key, 100*g.Sampling))
	}
	if g.RateLimit < 0 {
		errs = append(errs, fmt.Errorf("'%s.rate_limit' must be 0 or more, not %d", key, g.RateLimit))
	}
	if g.BurstLimit < 0 || g.BurstLimit > 0 && g.RateLimit == 0 {
		errs = append(errs, fmt.Errorf("'%s.burst_limit' must be 0, or more beside a 'rate_limit', not %d", key, g.BurstLimit))
	}
	return errs
}

func (t *Targets) validate() (errs []error) {
	if len(t.PIDs)+len(t.Executables)+len(t.Cgroups)+len(t.Pods) == 0 {
		errs = append(errs, errors.New("'targets' is empty: give 'pids', 'executables', 'cgroups' or 'pods', or leave it out to watch the whole node"))
	}
	errs = append(errs, processErrors("targets.", t.PIDs, t.Executables)...)
	for _, dir := range t.Cgroups {
		if !filepath.IsAbs(dir) {
			errs = append(errs, fmt.Errorf("'targets.cgroups' has %q: give a full path, such as /sys/fs/cgroup/system.slice", dir))
		}
	}
	return errs
}

func processErrors(prefix string, pids []int, executables []string) (errs []error) {
	if len(pids) > probe.MaxPIDs {
		errs = append(errs, fmt.Errorf("'%spids' has %d entries, over the limit of %d", prefix, len(pids), probe.MaxPIDs))
	}
	if len(executables) > probe.MaxExecutables {
		errs = append(errs, fmt.Errorf("'%sexecutables' has %d entries, over the limit of %d", prefix, len(executables), probe.MaxExecutables))
	}
	for _, pid := range pids {
		if pid < 1 || pid > maxPID {
			errs = append(errs, fmt.Errorf("'%spids' has %d, which is not a process id", prefix, pid))
		}
	}
	for _, name := range executables {
		if name == "" || len(name) > probe.MaxExecutableName || strings.Contains(name, "/") {
			errs = append(errs, fmt.Errorf("'%sexecutables' has %q: give a file name of 1 to %d bytes, with no directory", prefix, name, probe.MaxExecutableName))
		}
	}
	return errs
}

func (c *Config) options() probe.Options {
	o := probe.Options{BufferBytes: c.BufferKiB << 10, ReadHeaders: c.ReadTraceparent, Targets: probe.Targets{Node: c.Targets == nil}}
	if c.Targets != nil {
		o.Targets.Executables, o.Targets.Cgroups = c.Targets.Executables, c.Targets.Cgroups
		for _, pid := range c.Targets.PIDs {
			o.Targets.PIDs = append(o.Targets.PIDs, uint32(pid))
		}
	}
	for _, group := range probe.Optional {
		if c.group(group.Name).Enabled {
			o.Groups = append(o.Groups, group)
		}
	}
	return o
}

// groups are in the order of probe.Groups.
func (c *Config) groups() [governor.Groups]Group {
	p := c.Probes
	return [...]Group{p.Scheduler, p.Sockets, p.TCP, p.Block, p.Memory, p.Locks, p.Syscalls}
}

func (c *Config) group(name string) Group {
	return c.groups()[slices.IndexFunc(probe.Groups, func(g probe.Group) bool { return g.Name == name })]
}

func (c *Config) limits() (limits [governor.Groups]governor.Limit) {
	for i, g := range c.groups() {
		limits[i] = governor.Limit{Sampling: float64(g.Sampling), Rate: float64(g.RateLimit), Burst: float64(cmp.Or(g.BurstLimit, g.RateLimit))}
	}
	return limits
}

func (c *Config) hasLimits() bool {
	groups := c.groups()
	return slices.ContainsFunc(groups[:], func(g Group) bool { return g.Sampling < 1 || g.RateLimit > 0 })
}
