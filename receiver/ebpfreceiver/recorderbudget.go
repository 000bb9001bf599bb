package ebpfreceiver

import (
	"cmp"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/internal/replay/flight"
)

// recorderName is the flight recorder's name among the groups that an operator can switch.
const recorderName = "recorder"

// governedRecorder pauses the flight recorder as the operator and the governor decide.
type governedRecorder struct {
	*flight.Recorder
	receiver *ebpfReceiver
	// whyPaused is "" while the recorder is meant to run. failure is why it could not be resumed, at failed.
	whyPaused string
	failure   error
	failed    time.Time
}

func (r *ebpfReceiver) startGovernedRecorder() feature {
	whyPaused := r.whyNotRecord(0)
	r.startRecorder(whyPaused)
	if r.recorder == nil {
		return nil
	}
	return &governedRecorder{Recorder: r.recorder, receiver: r, whyPaused: whyPaused}
}

// whyNotRecord says why the flight recorder must be paused, or returns "".
func (r *ebpfReceiver) whyNotRecord(shed timeline.Detail) string {
	switch set := r.hub.Switches.Of(r.id); {
	case set[control.All] == control.Off:
		return "the probes are stopped by the kill switch"
	case set[recorderName] == control.Off:
		return "it is switched off"
	case shed&timeline.Recorder != 0:
		return "it is shed for the budget; `underspan control recorder on` or 'recorder.pinned' keeps it on"
	}
	return ""
}

func (g *governedRecorder) Detail() timeline.Detail { return timeline.Recorder }

func (g *governedRecorder) Adjust(_, shed timeline.Detail) error {
	why := g.receiver.whyNotRecord(shed)
	if why == g.whyPaused && (g.failure == nil || time.Since(g.failed) < retryAfter) {
		return nil
	}
	g.whyPaused, g.failure = why, nil
	if why != "" {
		g.receiver.logger.Warn("The flight recorder is paused", zap.String("reason", why))
		return g.Pause(why)
	}
	if err := g.Resume(); err != nil {
		g.failure, g.failed = fmt.Errorf("the flight recorder: %w", err), time.Now()
		return g.failure
	}
	g.receiver.logger.Info("The flight recorder runs again")
	return nil
}

// Close does nothing: the receiver has closed the recorder before the other features, so that its
// last saves still find the pipelines and the probes.
func (g *governedRecorder) Close() error { return nil }

// status is the recorder's row among the groups. The caller holds the controller's mu.
func (g *governedRecorder) status(setting control.Setting, cost float64) control.Group {
	why := g.whyPaused
	if g.failure != nil {
		why = g.failure.Error()
	}
	return control.Group{Name: recorderName, Setting: cmp.Or(setting, control.Auto), Attached: why == "", Cost: cost, Why: why}
}
