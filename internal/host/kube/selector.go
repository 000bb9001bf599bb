package kube

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// AnyNamespace selects every namespace.
const AnyNamespace = "*"

// Selector chooses pods.
type Selector struct {
	namespace string
	labels    labels.Selector
}

// NewSelector selects the pods that fit all that is given: a namespace, labels, and an
// expression such as kubectl's --selector takes. To give nothing is an error.
func NewSelector(namespace string, equal map[string]string, expression string) (Selector, error) {
	if namespace == "" && len(equal) == 0 && strings.TrimSpace(expression) == "" {
		return Selector{}, errors.New(`give 'namespace', 'labels' or 'selector'; the namespace "*" takes every pod`)
	}
	if namespace == AnyNamespace {
		namespace = ""
	} else if namespace != "" && validation.IsDNS1123Label(namespace) != nil {
		return Selector{}, fmt.Errorf(`'namespace' must be the name of one, or "*", not %q`, namespace)
	}
	exact, err := labels.ValidatedSelectorFromSet(equal)
	if err != nil {
		return Selector{}, fmt.Errorf("'labels': %w", err)
	}
	more, err := labels.ParseToRequirements(expression)
	if err != nil {
		return Selector{}, fmt.Errorf("'selector' %q: %w", expression, err)
	}
	return Selector{namespace, exact.Add(more...)}, nil
}

func (s Selector) matches(p *pod) bool {
	return (s.namespace == "" || s.namespace == p.namespace) && s.labels.Matches(labels.Set(p.labels))
}
