// Package hubtest lets a component's test stand for the rest of a collector.
package hubtest

import (
	"testing"

	"go.opentelemetry.io/collector/component"

	"github.com/underspan/underspan/internal/hub"
)

// Host is a collector's host with no extensions. The components that are started with it join its Hub.
type Host struct {
	*hub.Hub
	factory struct {
		component.Factory
		hub.Owner
	}
}

// NewHost returns a host whose hub has retained nothing of earlier tests, and lasts until the test ends.
func NewHost(t testing.TB) *Host {
	h := new(Host)
	membership := h.factory.Join(h)
	t.Cleanup(membership.Leave)
	h.Hub = membership.Hub
	h.Retained = hub.New().Retained
	return h
}

// GetExtensions implements component.Host.
func (*Host) GetExtensions() map[component.ID]component.Component { return nil }

// GetFactory implements hostcapabilities.ComponentFactory.
func (h *Host) GetFactory(component.Kind, component.Type) component.Factory { return &h.factory }
