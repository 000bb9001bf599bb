package ebpfreceiver

import (
	"time"

	"github.com/underspan/underspan/internal/model/timeline"
)

// A feature is work that the receiver does beside the timeline, on the same targets and under the same
// budget: following pods, live probes, metrics, profiles or the flight recorder. The controller calls a feature's
// methods one at a time. Except for Close, they must not wait for a pipeline.
type feature interface {
	// Detail is what the governor sheds to stop the feature, or 0 if it cannot be shed by itself.
	Detail() timeline.Detail
	// Adjust says which groups are attached and which details are shed. It is called
	// at the start and after every sample, whether or not they have changed.
	Adjust(attached, shed timeline.Detail) error
	// Spent returns the feature's CPU time since the last call, in the kernel and out of it.
	Spent() time.Duration
	// Close is called once, before the probes close. It may wait for a pipeline.
	Close() error
}

// startFeatures returns the features that run. It leaves out those that are not configured, and those that
// have logged why they cannot run.
func (r *ebpfReceiver) startFeatures() (features []feature) {
	for _, start := range []func() feature{r.startPods, r.startLive, r.startMeters, r.startProfiler, r.startGovernedRecorder} {
		if started := start(); started != nil {
			features = append(features, started)
		}
	}
	return features
}

// featureOf returns the receiver's feature of a type, or nil.
func featureOf[R feature](r *ebpfReceiver) (none R) {
	for _, each := range r.controller.features {
		if found, ok := each.(R); ok {
			return found
		}
	}
	return none
}
