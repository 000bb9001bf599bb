package ebpfreceiver

import (
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"

	"github.com/underspan/underspan/internal/kernel/probe"
)

// statusReporter tells the Collector whether the probes have loaded. It never reports a fatal error, which would
// stop the collector: the applications' spans must get through without probes. It is not safe for concurrent use.
type statusReporter struct {
	// hosts has a host for each of the receiver's signals, since the Collector keeps a status for each.
	hosts []component.Host
	// degraded is the text of the error that reportGroups last reported, or "".
	degraded string
}

func (s *statusReporter) report(event *componentstatus.Event) {
	for _, host := range s.hosts {
		componentstatus.ReportStatus(host, event)
	}
}

// reportNoProbes reports a permanent error, because only a reload or a restart tries the load again.
func (s *statusReporter) reportNoProbes(err error) {
	s.report(componentstatus.NewPermanentErrorEvent(fmt.Errorf("no kernel probes, so spans are forwarded unexplained: %w", err)))
}

// reportGroups takes the errors of the groups that are wanted and cannot be attached, by name. It reports a
// recoverable error when they change, and OK when the last is gone.
func (s *statusReporter) reportGroups(failures map[string]error) {
	var errs []error
	for _, group := range probe.Groups {
		if err := failures[group.Name]; err != nil {
			errs = append(errs, fmt.Errorf("the %s probes are not attached: %w", group.Name, err))
		}
	}
	switch err := errors.Join(errs...); {
	case err == nil && s.degraded != "":
		s.degraded = ""
		s.report(componentstatus.NewEvent(componentstatus.StatusOK))
	case err != nil && err.Error() != s.degraded:
		s.degraded = err.Error()
		s.report(componentstatus.NewRecoverableErrorEvent(err))
	}
}
