package ebpfreceiver

import (
	"time"

	"github.com/underspan/underspan/internal/model/timeline"
)

// A feature is work beside the timeline, on the same targets and under the same budget. The
// controller calls its methods one at a time, and they must not wait for a pipeline.
type feature interface {
	// Detail is what the governor sheds to be rid of it, or 0 if it goes only with the groups.
	Detail() timeline.Detail
	// Adjust says which groups are attached and which details are shed. It is called
	// at the start and after every sample, whether or not they have changed.
	Adjust(attached, shed timeline.Detail) error
	// Spent returns its CPU time since the last call, in the kernel and out of it.
	Spent() time.Duration
	// Close is called once, before the probes close. It may wait for a pipeline.
	Close() error
}

// startFeatures leaves out those that are not wanted, or have said why they cannot run.
func (r *ebpfReceiver) startFeatures() (features []feature) {
	for _, start := range []func() feature{r.startPods, r.startLive, r.startMeters, r.startProfiler} {
		if started := start(); started != nil {
			features = append(features, started)
		}
	}
	return features
}

// featureOf returns the one of a type, or nil.
func featureOf[R feature](r *ebpfReceiver) (none R) {
	for _, each := range r.controller.features {
		if found, ok := each.(R); ok {
			return found
		}
	}
	return none
}
