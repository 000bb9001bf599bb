package ebpfreceiver

import (
	"errors"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/underspan/underspan/internal/host/kube"
)

// Kubernetes says which node this is, and how to reach the API server.
type Kubernetes struct {
	// Node is the node's name, as a pod's spec.nodeName gives it.
	Node string `mapstructure:"node"`
	// Kubeconfig is a file, for a collector outside a pod. Without it, the pod's service account is used.
	Kubeconfig string `mapstructure:"kubeconfig"`

	_ struct{} // prevents unkeyed literals
}

// Pods chooses the pods that fit every key that is set.
type Pods struct {
	// Namespace is a namespace's name, or "*" for all.
	Namespace string            `mapstructure:"namespace"`
	Labels    map[string]string `mapstructure:"labels"`
	// Selector is written as for kubectl, such as "tier in (web,api),!canary".
	Selector string `mapstructure:"selector"`

	_ struct{}
}

const maxPodEntries = 256

// nodeName returns the name of this node, or "" if it has none. Spans are then matched by pid and socket alone.
func (c *Config) nodeName() string {
	if k := c.Kubernetes.Get(); k != nil {
		return k.Node // a pod's own host name is not its node's
	}
	host, _ := os.Hostname()
	return host
}

func (c *Config) podErrors() []error {
	selectors, errs := c.podSelectors()
	if k := c.Kubernetes.Get(); k != nil && validation.IsDNS1123Subdomain(k.Node) != nil {
		errs = append(errs, fmt.Errorf("'kubernetes.node' must be this node's name, such as spec.nodeName gives, not %q", k.Node))
	} else if k == nil && len(selectors) > 0 {
		errs = append(errs, errors.New("'targets.pods' needs 'kubernetes.node'"))
	}
	return errs
}

func (c *Config) podSelectors() (selectors []kube.Selector, errs []error) {
	if c.Targets == nil {
		return nil, nil
	}
	if len(c.Targets.Pods) > maxPodEntries {
		return nil, []error{fmt.Errorf("'targets.pods' has %d entries, over the limit of %d", len(c.Targets.Pods), maxPodEntries)}
	}
	for i, p := range c.Targets.Pods {
		if s, err := kube.NewSelector(p.Namespace, p.Labels, p.Selector); err != nil {
			errs = append(errs, fmt.Errorf("'targets.pods[%d]': %w", i, err))
		} else {
			selectors = append(selectors, s)
		}
	}
	return selectors, errs
}
