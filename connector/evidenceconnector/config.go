package evidenceconnector

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/storage/rows"
)

// Config is the connector's configuration.
type Config struct {
	// MaxEvents bounds the events that wait for their spans to come from the causal
	// processor. It must cover the time that spans spend in batching and sampling.
	// As many again may wait that belong to no span.
	MaxEvents int `mapstructure:"max_events"`
	// SlowEvents is the least duration of an event that is sent whether or not a span
	// passed by. With 0, none is.
	SlowEvents time.Duration `mapstructure:"slow_events"`
	// AllEvents chooses processes of which every event is sent.
	AllEvents Targets `mapstructure:"all_events"`
	// KeepAbove is the least duration of a span that goes on into a traces pipeline though
	// it has no verdict and is no business event. With 0, every span does.
	KeepAbove time.Duration `mapstructure:"keep_above"`
	// Shed gives up events that would take more than the share of the CPUs that this connector and the
	// exporters to databases have together. It has no effect beside a kernel_store or neo4j exporter
	// of events that sheds none.
	Shed    bool    `mapstructure:"shed"`
	Metrics Metrics `mapstructure:"metrics"`

	_ struct{} // prevents unkeyed literals
}

// Metrics configures what a metrics pipeline gets: the time lost by service and cause.
type Metrics struct {
	Interval time.Duration `mapstructure:"interval"`
	// MaxServices is how many services have series of their own. The rest share one series for each cause.
	MaxServices int `mapstructure:"max_services"`

	_ struct{}
}

// Targets chooses among the processes that the receiver watches, with their descendants.
type Targets struct {
	PIDs []uint32 `mapstructure:"pids"`
	// Executables are compared with a process's name, which the kernel cuts to 15 bytes.
	Executables []string `mapstructure:"executables"`
	// Cgroups are paths, as in the attribute kernel.cgroup.
	Cgroups []string `mapstructure:"cgroups"`

	_ struct{}
}

const (
	minEvents, maxEvents = 2 * hub.MaxEventsPerSpan, 1 << 24
	maxTargets           = 256
	maxServices          = 10_000
	commBytes            = 15
)

// Validate reports every key that is wrong.
func (c *Config) Validate() error {
	var errs []error
	check := func(ok bool, key, rule string, value any) {
		if !ok {
			errs = append(errs, fmt.Errorf("'%s' must be %s, not %v", key, rule, value))
		}
	}
	all := c.AllEvents
	check(c.MaxEvents >= minEvents && c.MaxEvents <= maxEvents, "max_events", fmt.Sprintf("from %d to %d", minEvents, maxEvents), c.MaxEvents)
	check(c.SlowEvents == 0 || c.SlowEvents >= time.Millisecond, "slow_events", "0, or 1ms or more", c.SlowEvents)
	errs = append(errs, rows.CheckKeepAbove(c.KeepAbove))
	check(c.Metrics.Interval >= time.Second && c.Metrics.Interval <= 10*time.Minute, "metrics.interval", "from 1s to 10m", c.Metrics.Interval)
	check(c.Metrics.MaxServices >= 1 && c.Metrics.MaxServices <= maxServices, "metrics.max_services", fmt.Sprint("from 1 to ", maxServices), c.Metrics.MaxServices)
	count := len(all.PIDs) + len(all.Executables) + len(all.Cgroups)
	check(count <= maxTargets, "all_events", fmt.Sprint("up to ", maxTargets, " targets"), count)
	for _, pid := range all.PIDs {
		check(pid > 0, "all_events.pids", "positive", pid)
	}
	for _, name := range all.Executables {
		check(name != "" && !strings.Contains(name, "/"), "all_events.executables", "file names with no directory", fmt.Sprintf("%q", name))
	}
	for _, cgroup := range all.Cgroups {
		check(path.IsAbs(cgroup), "all_events.cgroups", "paths that begin with /", fmt.Sprintf("%q", cgroup))
	}
	return errors.Join(errs...)
}

func (c *Config) survey() follow.Survey {
	s := follow.Survey{Slow: c.SlowEvents}
	for _, pid := range c.AllEvents.PIDs {
		s.PIDs = append(s.PIDs, record.PID(pid))
	}
	for _, name := range c.AllEvents.Executables {
		s.Names = append(s.Names, name[:min(len(name), commBytes)])
	}
	for _, cgroup := range c.AllEvents.Cgroups {
		s.Cgroups = append(s.Cgroups, strings.TrimSuffix(inHierarchy(path.Clean(cgroup)), "/"))
	}
	return s
}

// inHierarchy returns a cgroup's path within its hierarchy. It also takes the cgroup's directory, by which the
// receiver's targets name it.
func inHierarchy(cgroup string) string {
	rest, mounted := strings.CutPrefix(cgroup+"/", "/sys/fs/cgroup/")
	if !mounted {
		return cgroup
	}
	for _, mount := range []string{"unified/", "cpu/", "cpu,cpuacct/"} {
		if below, ok := strings.CutPrefix(rest, mount); ok {
			return "/" + below
		}
	}
	return "/" + rest
}
