package pipelineconverter

import (
	"slices"

	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/causal/delivery"
)

// Gateway is what explained spans need of a configuration that has no causal processor. The converter
// leaves such a configuration as it is, but other collectors may send it spans that they have explained.
type Gateway struct {
	// Batchers are the ids of the processors that merge requests, and Limit suits every exporter of spans.
	Batchers []string
	Limit    delivery.Limit
	// Counters are the ids of the connectors that make another signal of an application's spans.
	Counters []string
}

// ReadGateway reads a configuration. The result has no ids if the configuration has a causal processor.
func ReadGateway(target *confmap.Conf) Gateway {
	d := deliveries{conf: view(target)}
	d.pipelines = tracesPipelines(d.conf)
	g := Gateway{Limit: delivery.NoLimit}
	if slices.ContainsFunc(d.pipelines, carriesExplained) {
		return g
	}
	for _, p := range d.pipelines {
		g.Batchers = append(g.Batchers, ofType(p.processors, batchers...)...)
		for _, id := range p.exporters {
			if d.countsSpans(id) {
				g.Counters = append(g.Counters, id)
			} else if !d.isConnector(id) {
				g.Limit = g.Limit.And(exporter{conf: d.conf, id: id}.limit(0))
			}
		}
	}
	if g.Limit == delivery.NoLimit {
		g.Batchers = nil
	}
	return g
}
