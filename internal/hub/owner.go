package hub

import (
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/service/hostcapabilities"
)

// owners lists the factories that embed an Owner, in the order in which Join looks for them. The receiver
// is last, because the Collector's partial reload replaces the receivers' factories and keeps the others.
var owners = [...]struct {
	kind component.Kind
	name string
}{
	{component.KindProcessor, "causal"},
	{component.KindProcessor, "domain"},
	{component.KindExtension, "api"},
	{component.KindConnector, "evidence"},
	{component.KindExporter, "kernel_store"},
	{component.KindExporter, "neo4j"},
	{component.KindReceiver, "ebpf"},
}

// Owner holds a hub. A factory embeds one, and hands it to the components that it creates.
// The zero value is ready to use.
type Owner struct {
	mu      sync.Mutex
	hub     *Hub // nil while there are no members
	members int
}

// owner lets Join recognize a factory that embeds an Owner.
func (o *Owner) owner() *Owner { return o }

// Join returns the hub of the collector that host belongs to. If the host shows none of our factories,
// as in a component's own tests, it returns o's hub. The caller must call Leave when it shuts down.
func (o *Owner) Join(host component.Host) Membership {
	if factories, ok := host.(hostcapabilities.ComponentFactory); ok {
		for _, each := range owners {
			if factory, ok := factories.GetFactory(each.kind, component.MustNewType(each.name)).(interface{ owner() *Owner }); ok {
				return factory.owner().admit()
			}
		}
	}
	return o.admit()
}

func (o *Owner) admit() Membership {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.members == 0 {
		o.hub = New()
		if retained := handover.Swap(nil); retained != nil {
			o.hub.Retained = retained
		}
	}
	o.members++
	return Membership{o.hub, sync.OnceFunc(o.release)}
}

func (o *Owner) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.members--
	if o.members == 0 {
		handover.Store(o.hub.Retained)
		o.hub = nil
	}
}

// Membership is one running component's hold on its hub.
type Membership struct {
	*Hub
	leave func()
}

// Leave ends the membership. When the last member has left, the hub's Retained state passes to the next
// hub. Leave may be called twice, and on the zero value, as Shutdown may.
func (m Membership) Leave() {
	if m.leave != nil {
		m.leave()
	}
}
