package ebpfreceiver

import (
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/host/kube"
	"github.com/underspan/underspan/internal/model/timeline"
)

// pods is the feature that follows the node's pods. It is never shed, since it decides which processes are targets.
type pods struct{ *kube.Node }

func (r *ebpfReceiver) startPods() feature {
	k := r.config.Kubernetes.Get()
	if k == nil {
		return nil
	}
	selectors, _ := r.config.podSelectors() // Validate has checked the selectors
	options := kube.Options{
		Name: k.Node, Kubeconfig: k.Kubeconfig, Selectors: selectors, Adopt: r.probes.Adopt, Remove: r.unwatch,
		Down: func(err error) {
			r.rateLimited.Warn("The Kubernetes API server cannot be watched, so new pods are neither targets nor named; spans still pass", zap.String("reason", err.Error()))
		},
		Up: func(pods int) {
			if pods == 0 {
				r.logger.Warn("The API server has no pod on this node yet; check 'kubernetes.node'", zap.String("node", k.Node))
			}
			r.logger.Info("Following this node's pods", zap.String("node", k.Node), zap.Int("pods", pods))
		},
		Warn: func(err error) {
			r.rateLimited.Warn("Some pods may go unwatched or unnamed", zap.String("reason", err.Error()))
		},
	}
	// The kernel does not keep why it watches a process, and another key of 'targets' may match the process too.
	if t := r.config.Targets; t != nil && len(t.PIDs)+len(t.Executables)+len(t.Cgroups) > 0 {
		options.Remove = func([]uint32) error { return nil }
	}
	r.pods = kube.Follow(options)
	return pods{r.pods}
}

func (r *ebpfReceiver) unwatch(pids []uint32) error {
	defer r.targetsShrank.Store(true)
	return r.probes.Unwatch(pids)
}

// Pods implements hub.Receiver.
func (r *ebpfReceiver) Pods() *kube.Node { return r.pods }

func (pods) Detail() timeline.Detail           { return 0 }
func (pods) Adjust(_, _ timeline.Detail) error { return nil }

func (p pods) Close() error {
	p.Node.Close()
	return nil
}
