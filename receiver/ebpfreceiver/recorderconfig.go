package ebpfreceiver

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/replay/flight"
)

// Recorder configures the flight recorder, which keeps payloads.
type Recorder struct {
	// Each target that PIDs or Executables names is a service, with its descendants.
	PIDs        []int    `mapstructure:"pids"`
	Executables []string `mapstructure:"executables"`
	// Window and MaxSizeMiB bound what is kept of each service.
	Window     time.Duration `mapstructure:"window"`
	MaxSizeMiB int           `mapstructure:"max_size_mib"`
	// SaveWhen lists rules, of which any may match a verdict.
	SaveWhen []SaveRule `mapstructure:"save_when"`
	// Linger is how long a save waits after a verdict, for late replies. MinInterval is the
	// least time between two saves of a service that verdicts bring about.
	Linger      time.Duration `mapstructure:"linger"`
	MinInterval time.Duration `mapstructure:"min_interval"`
	// Pinned keeps the governor from pausing the recorder, and leaves its cost out of 'overhead_budget'.
	Pinned bool `mapstructure:"pinned"`
	// Directory, if set, gets a file for each recording, and keeps the latest MaxFiles.
	Directory string `mapstructure:"directory"`
	MaxFiles  int    `mapstructure:"max_files"`
	// Files has globs of the service's files that a recording is to hold.
	Files        []string `mapstructure:"files"`
	OmitPorts    []int    `mapstructure:"omit_ports"`
	OmitPatterns []string `mapstructure:"omit_patterns"`

	_ struct{} // prevents unkeyed literals
}

// SaveRule matches a span that has a verdict, if each key that is set matches.
type SaveRule struct {
	Service     string        `mapstructure:"service"`
	Span        string        `mapstructure:"span"`
	RootCause   string        `mapstructure:"root_cause"`
	MinDuration time.Duration `mapstructure:"min_duration"`
	// Failed asks for a span whose status is an error.
	Failed bool `mapstructure:"failed"`

	_ struct{}
}

const maxRecorderEntries = 256

// Validate reports every key that is wrong.
func (r *Recorder) Validate() error {
	var errs []error
	check := func(ok bool, key, rule string, value any) {
		if !ok {
			errs = append(errs, fmt.Errorf("'%s' must be %s, not %v", key, rule, value))
		}
	}
	if len(r.PIDs)+len(r.Executables) == 0 {
		errs = append(errs, errors.New("it records nothing: give 'pids' or 'executables'"))
	}
	errs = append(errs, processErrors("", r.PIDs, r.Executables)...)
	check(r.Window >= time.Second && r.Window <= time.Hour, "window", "from 1s to 1h", r.Window)
	check(r.MaxSizeMiB >= 1 && r.MaxSizeMiB <= 512, "max_size_mib", "from 1 to 512", r.MaxSizeMiB)
	check(r.Linger == 0 || r.Linger >= time.Millisecond && r.Linger < r.Window, "linger", "0, or from 1ms to under 'window'", r.Linger)
	check(r.MinInterval >= time.Second, "min_interval", "1s or more", r.MinInterval)
	check(r.Directory == "" || filepath.IsAbs(r.Directory), "directory", "a full path", r.Directory)
	check(r.MaxFiles >= 1, "max_files", "1 or more", r.MaxFiles)
	for key, n := range map[string]int{"save_when": len(r.SaveWhen), "files": len(r.Files), "omit_ports": len(r.OmitPorts), "omit_patterns": len(r.OmitPatterns)} {
		check(n <= maxRecorderEntries, key, fmt.Sprint("up to ", maxRecorderEntries, " entries"), n)
	}
	for _, rule := range r.SaveWhen {
		if rule.RootCause != "" {
			if err := cause.Check(rule.RootCause); err != nil {
				errs = append(errs, fmt.Errorf("'save_when.root_cause': %w", err))
			}
		}
		check(rule.MinDuration == 0 || rule.MinDuration >= time.Microsecond, "save_when.min_duration", "a duration with a unit, such as 500ms", rule.MinDuration)
	}
	for _, glob := range r.Files {
		_, err := filepath.Match(glob, "")
		check(err == nil && filepath.IsAbs(glob), "files", "globs that begin with /", glob)
	}
	for _, port := range r.OmitPorts {
		check(port >= 1 && port <= 65535, "omit_ports", "from 1 to 65535", port)
	}
	for _, pattern := range r.OmitPatterns {
		if _, err := regexp.Compile(pattern); err != nil {
			errs = append(errs, fmt.Errorf("'omit_patterns': %w", err))
		}
	}
	return errors.Join(errs...)
}

func (r *Recorder) options() flight.Options {
	o := flight.Options{Executables: r.Executables, Window: r.Window, MaxBytes: r.MaxSizeMiB << 20, Linger: r.Linger, Interval: r.MinInterval, Files: r.Files}
	for _, pid := range r.PIDs {
		o.PIDs = append(o.PIDs, uint32(pid))
	}
	for _, rule := range r.SaveWhen {
		o.Rules = append(o.Rules, flight.Rule{Service: rule.Service, Span: rule.Span, RootCause: rule.RootCause, MinDuration: rule.MinDuration, Failed: rule.Failed})
	}
	for _, port := range r.OmitPorts {
		o.OmitPorts = append(o.OmitPorts, uint16(port))
	}
	for _, pattern := range r.OmitPatterns {
		o.OmitPatterns = append(o.OmitPatterns, regexp.MustCompile(pattern)) // Validate has compiled it
	}
	return o
}
