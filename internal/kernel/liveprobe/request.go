package liveprobe

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
)

// The default limits of a probe, and the longest that any probe may run.
const (
	DefaultDuration = 10 * time.Second
	DefaultBudget   = 0.1
	MaxDuration     = 24 * time.Hour
)

// Request describes a probe.
type Request struct {
	Probe string
	// Until names the USDT probe or tracepoint that closes Probe. By default it is derived from
	// Probe's name.
	Until string
	// Duration is how long the probe stays attached, and Budget the share of one CPU that it may
	// cost. 0 means the default.
	Duration time.Duration
	Budget   float64
	// Arguments has the type of each argument to capture, in order.
	Arguments []string
	// Redact has regular expressions to mask in the arguments, beside the built-in ones.
	Redact []string
	// SpansAbove is the shortest call that is offered to a causal processor to become a span. With
	// 0, no call is.
	SpansAbove time.Duration
}

// Validate reports every field that is wrong. It names a field by prefix and its key, as a flag or
// in YAML.
func (r Request) Validate(prefix string) error {
	var errs []error
	fault := func(key, format string, args ...any) {
		errs = append(errs, fmt.Errorf("'%s%s' %s", prefix, key, fmt.Sprintf(format, args...)))
	}
	spec, err := ParseSpec(r.Probe)
	if err != nil {
		fault("probe", "is wrong: %v", err)
	}
	if until, err := ParseSpec(r.Until); r.Until != "" && (err != nil || until.Kind != spec.Kind || until.Kind != USDT && until.Kind != Tracepoint) {
		fault("until", "must be a usdt probe after a usdt probe, or a tracepoint after a tracepoint, not %q", r.Until)
	} else if r.Until != "" && until.Group == spec.Group && until.Name == spec.Name {
		fault("until", "must differ from the probe that it closes")
	}
	if r.Duration < 0 || r.Duration > MaxDuration {
		fault("duration", "must be above 0 and at most %s, not %s", MaxDuration, r.Duration)
	}
	if r.SpansAbove < 0 {
		fault("spans_above", "must be 0 or more, not %s", r.SpansAbove)
	}
	if !(r.Budget >= 0 && r.Budget <= 1) {
		fault("budget", "must be above 0%% and at most 100%%, not %g%%", 100*r.Budget)
	}
	if len(r.Arguments) > maxArguments {
		fault("args", "has %d types, over the limit of %d", len(r.Arguments), maxArguments)
	}
	for _, name := range r.Arguments {
		if !slices.Contains(argumentTypes, name) {
			fault("args", "has %q: the types are %q", name, argumentTypes)
		}
	}
	for _, pattern := range r.Redact {
		if _, err := regexp.Compile(pattern); err != nil {
			fault("redact", "is wrong: %v", err)
		}
	}
	return errors.Join(errs...)
}
