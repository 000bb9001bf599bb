package ebpfreceiver

import (
	"errors"
	"fmt"
	"time"
)

// Metrics configures what a metrics pipeline gets.
type Metrics struct {
	// Interval is how often metrics are sent.
	Interval time.Duration `mapstructure:"interval"`
	// Histograms is "exponential", or "explicit" for a reader that knows no other kind.
	Histograms string `mapstructure:"histograms"`
	// ByPID gives each long-lived process its own series.
	ByPID bool `mapstructure:"by_pid"`
	// SlowFile is the least duration of a read or a wait that names its file.
	SlowFile time.Duration `mapstructure:"slow_file"`
	// MaxPrograms bounds the sets of service, executable and container.
	MaxPrograms int `mapstructure:"max_programs"`
	// MaxSeries bounds the series of each metric. A metric by file or by thread gets a tenth as many.
	MaxSeries int `mapstructure:"max_series"`

	_ struct{}
}

const (
	exponential, explicit  = "exponential", "explicit"
	maxPrograms, maxSeries = 10_000, 100_000
)

func defaultMetrics() Metrics {
	return Metrics{Interval: 10 * time.Second, Histograms: exponential, SlowFile: 5 * time.Millisecond, MaxPrograms: 500, MaxSeries: 5000}
}

// Validate reports every key that is wrong.
func (m *Metrics) Validate() error {
	var errs []error
	if m.Interval < time.Second || m.Interval > 10*time.Minute {
		errs = append(errs, fmt.Errorf("'metrics.interval' must be from 1s to 10m, not %s", m.Interval))
	}
	if m.Histograms != exponential && m.Histograms != explicit {
		errs = append(errs, fmt.Errorf("'metrics.histograms' must be %s or %s, not %q", exponential, explicit, m.Histograms))
	}
	if m.SlowFile < 100*time.Microsecond {
		errs = append(errs, fmt.Errorf("'metrics.slow_file' must be 100us or more, not %s", m.SlowFile))
	}
	if m.MaxPrograms < 1 || m.MaxPrograms > maxPrograms {
		errs = append(errs, fmt.Errorf("'metrics.max_programs' must be from 1 to %d, not %d", maxPrograms, m.MaxPrograms))
	}
	if m.MaxSeries < 1 || m.MaxSeries > maxSeries {
		errs = append(errs, fmt.Errorf("'metrics.max_series' must be from 1 to %d, not %d", maxSeries, m.MaxSeries))
	}
	return errors.Join(errs...)
}
