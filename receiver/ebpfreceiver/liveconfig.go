package ebpfreceiver

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/kernel/liveprobe"
)

const defaultLiveDuration = time.Hour

// LiveProbe times a function or an event in each target that it applies to. It is attached once to each process.
type LiveProbe struct {
	// Probe is a SPEC of `underspan probe`, and Until the event that ends what is timed.
	Probe string `mapstructure:"probe"`
	Until string `mapstructure:"until"`
	// PID and Executable, a file name, narrow the probe to some of the targets.
	PID        int    `mapstructure:"pid"`
	Executable string `mapstructure:"executable"`
	// Duration is the longest that the probe stays in a process. With 0 it is an hour.
	Duration time.Duration `mapstructure:"duration"`
	// Budget is the percentage of one CPU that the probe may cost in each process. Left out, it is 10%.
	Budget string `mapstructure:"budget"`
	// Args are the types of the arguments to capture, and Redact more patterns to mask in them.
	Args   []string `mapstructure:"args"`
	Redact []string `mapstructure:"redact"`
	// SpansAbove is the least duration of a call that becomes a child span. With 0, none does.
	SpansAbove time.Duration `mapstructure:"spans_above"`

	_ struct{}
}

func (p LiveProbe) request() (r liveprobe.Request, budgetOK bool) {
	var budget Share
	budgetOK = p.Budget == "" || budget.UnmarshalText([]byte(p.Budget)) == nil && budget != 0
	return liveprobe.Request{
		Probe: p.Probe, Until: p.Until, Duration: cmp.Or(p.Duration, defaultLiveDuration), Budget: float64(budget), Arguments: p.Args, Redact: p.Redact,
		SpansAbove: p.SpansAbove,
	}, budgetOK
}

func (c *Config) liveErrors() (errs []error) {
	if len(c.LiveProbes) > liveprobe.MaxRunning {
		errs = append(errs, fmt.Errorf("'live_probes' has %d entries, over the limit of %d", len(c.LiveProbes), liveprobe.MaxRunning))
	}
	for i, p := range c.LiveProbes {
		key := fmt.Sprintf("live_probes[%d]", i)
		request, budgetOK := p.request()
		errs = append(errs, request.Validate(key+"."))
		if !budgetOK {
			errs = append(errs, fmt.Errorf("'%s.budget' must be a percentage above 0, such as 10%%, not %q", key, p.Budget))
		}
		if p.PID < 0 || p.PID > maxPID {
			errs = append(errs, fmt.Errorf("'%s.pid' is %d, which is not a process id", key, p.PID))
		}
		if strings.Contains(p.Executable, "/") {
			errs = append(errs, fmt.Errorf("'%s.executable' is %q: give a file name with no directory", key, p.Executable))
		}
		if c.Targets == nil && p.PID == 0 && p.Executable == "" {
			errs = append(errs, fmt.Errorf("'%s' needs 'pid' or 'executable', since without 'targets' it would probe every process", key))
		}
	}
	return errs
}
