package ebpfreceiver

import (
	"errors"
	"fmt"
	"math/bits"
	"path/filepath"
	"strings"
	"time"

	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/probe"
)

// Config is the receiver's configuration.
type Config struct {
	// Targets are the processes to watch. Nil means every process on the node.
	Targets *Targets `mapstructure:"targets,omitempty"`
	// Probes switches the groups that the scheduler's can do without.
	Probes Probes `mapstructure:"probes"`
	// ReadTraceparent lets the socket probes look for a traceparent header in
	// HTTP/1 requests. Only its ids leave the kernel.
	ReadTraceparent bool `mapstructure:"read_traceparent"`
	// BufferKiB is the size of the kernel's ring buffer, a power of two.
	BufferKiB int `mapstructure:"buffer_kib"`
	// DrainInterval is how often the buffer is read when nobody asks sooner.
	DrainInterval time.Duration `mapstructure:"drain_interval"`
	// ExportTimeline allows a pipeline to send the timeline to any exporter, on
	// its way to a gateway. Without it, one that might be a tracing back end is
	// refused at start.
	ExportTimeline bool `mapstructure:"export_timeline"`

	_ struct{} // prevents unkeyed literals
}

// Targets lists processes. One that any key matches is watched, with all of its
// descendants.
type Targets struct {
	// PIDs are numbered as the collector sees them.
	PIDs []int `mapstructure:"pids"`
	// Executables are file names with no directory, such as "nginx".
	Executables []string `mapstructure:"executables"`
	// Cgroups are directories of a cgroup file system. Those below them count too.
	Cgroups []string `mapstructure:"cgroups"`

	_ struct{}
}

// Probes has a key for each optional group.
type Probes struct {
	Sockets  Group `mapstructure:"sockets"`
	TCP      Group `mapstructure:"tcp"`
	Block    Group `mapstructure:"block"`
	Memory   Group `mapstructure:"memory"`
	Locks    Group `mapstructure:"locks"`
	Syscalls Group `mapstructure:"syscalls"`

	_ struct{}
}

// Group configures one group of probes.
type Group struct {
	Enabled bool `mapstructure:"enabled"`

	_ struct{}
}

const (
	maxPID       = 1 << 22
	minBufferKiB = 64
	maxBufferKiB = 1 << 20
)

// Unmarshal tells an empty targets key from none. An empty one is more likely a
// slip, or a variable that is not set, than a wish to watch the whole node.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	if err := conf.Unmarshal(c); err != nil {
		return err
	}
	if _, given := conf.ToStringMap()["targets"]; given && c.Targets == nil {
		c.Targets = &Targets{}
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
	if c.Targets != nil {
		errs = append(errs, c.Targets.faults()...)
	}
	return errors.Join(errs...)
}

func (t *Targets) faults() (errs []error) {
	if len(t.PIDs)+len(t.Executables)+len(t.Cgroups) == 0 {
		errs = append(errs, errors.New("'targets' is empty: give 'pids', 'executables' or 'cgroups', or leave it out to watch the whole node"))
	}
	if len(t.PIDs) > probe.MaxPIDs {
		errs = append(errs, fmt.Errorf("'targets.pids' has %d entries, over the limit of %d", len(t.PIDs), probe.MaxPIDs))
	}
	if len(t.Executables) > probe.MaxExecutables {
		errs = append(errs, fmt.Errorf("'targets.executables' has %d entries, over the limit of %d", len(t.Executables), probe.MaxExecutables))
	}
	for _, pid := range t.PIDs {
		if pid < 1 || pid > maxPID {
			errs = append(errs, fmt.Errorf("'targets.pids' has %d, which is not a process id", pid))
		}
	}
	for _, name := range t.Executables {
		if name == "" || len(name) > probe.MaxExecutableName || strings.Contains(name, "/") {
			errs = append(errs, fmt.Errorf("'targets.executables' has %q: give a file name of 1 to %d bytes, with no directory", name, probe.MaxExecutableName))
		}
	}
	for _, dir := range t.Cgroups {
		if !filepath.IsAbs(dir) {
			errs = append(errs, fmt.Errorf("'targets.cgroups' has %q: give a full path, such as /sys/fs/cgroup/system.slice", dir))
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
	p := c.Probes
	keys := map[string]Group{
		probe.Sockets.Name: p.Sockets, probe.TCP.Name: p.TCP, probe.Block.Name: p.Block,
		probe.Memory.Name: p.Memory, probe.Locks.Name: p.Locks, probe.Syscalls.Name: p.Syscalls,
	}
	for _, group := range probe.Optional {
		if keys[group.Name].Enabled {
			o.Groups = append(o.Groups, group)
		}
	}
	return o
}
