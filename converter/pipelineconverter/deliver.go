package pipelineconverter

import (
	"fmt"
	"regexp"
	"slices"

	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/causal/delivery"
)

// The id of each component that is added for a pipeline is one of these prefixes and the pipeline's name.
const (
	lastStepPrefix  = "causal/deliver-"
	countersPrefix  = "counters-"
	exportersPrefix = "exporters-"
)

// addDelivery ends each pipeline that carries explained spans with causal in the role deliver, where
// an exporter has a limit or a connector counts spans, and makes room in the exporters' queues.
func addDelivery(conf *confmap.Conf, pipelines []pipeline) map[string]any {
	d := deliveries{conf: conf, pipelines: pipelines, changes: map[string]any{}}
	for _, p := range pipelines {
		if !isList(conf.Get("service::pipelines::" + p.name + "::processors")) {
			return nil // the Collector will say so
		}
	}
	for _, p := range pipelines {
		if from := d.upstream(p, true); slices.ContainsFunc(from, carriesExplained) && !slices.Contains(p.processors, lastStepPrefix+p.name) {
			d.add(p, from)
		}
	}
	return d.changes
}

type deliveries struct {
	conf      *confmap.Conf
	pipelines []pipeline
	changes   map[string]any
}

func carriesExplained(p pipeline) bool { return len(ofType(p.processors, "causal")) > 0 }

// upstream returns p, and the pipelines that lead to it.
func (d *deliveries) upstream(p pipeline, throughEvidence bool) []pipeline {
	list := []pipeline{p}
	for i := 0; i < len(list); i++ {
		for _, q := range d.pipelines {
			feeds := slices.ContainsFunc(q.exporters, func(id string) bool {
				return d.isConnector(id) && slices.Contains(list[i].receivers, id) && (throughEvidence || typeOf(id) != "evidence")
			})
			if feeds && !slices.ContainsFunc(list, func(listed pipeline) bool { return listed.name == q.name }) {
				list = append(list, q)
			}
		}
	}
	return list
}

func (d *deliveries) isConnector(id string) bool { return d.conf.IsSet("connectors::" + id) }

func (d *deliveries) add(p pipeline, from []pipeline) {
	limit, widened := d.fitExporters(p, from)
	if _, causal := p.split(); causal != "" && d.conf.IsSet("processors::"+causal) {
		d.changes["processors::"+causal+"::delivery::role"] = string(delivery.Explain)
	}
	counters := slices.DeleteFunc(slices.Clone(p.exporters), func(id string) bool { return !d.countsSpans(id) })
	// The step also shows, in what print-config gives, that the queues have been widened already.
	if limit == delivery.NoLimit && len(counters) == 0 && !widened {
		return
	}
	step := map[string]any{"role": string(delivery.Deliver), "request_bytes": limit.Bytes, "measure": string(limit.Measure)}
	if len(counters) > 0 {
		step["counters"] = d.addBranch(countersPrefix+p.name, from, counters)
		if others := slices.DeleteFunc(slices.Clone(p.exporters), d.countsSpans); len(others) > 0 {
			step["exporters"] = d.addBranch(exportersPrefix+p.name, from, others)
		}
	}
	d.changes["processors::"+lastStepPrefix+p.name] = map[string]any{"delivery": step}
	kept := slices.DeleteFunc(slices.Clone(p.processors), func(id string) bool { return slices.Contains(p.deliverers, id) })
	d.changes["service::pipelines::"+p.name+"::processors"] = values(append(kept, lastStepPrefix+p.name))
}

// fitExporters changes the queues of a pipeline's exporters, and returns a limit that suits them all.
func (d *deliveries) fitExporters(p pipeline, from []pipeline) (limit delivery.Limit, widened bool) {
	limit = delivery.NoLimit
	batched, allowed := false, 0
	for _, q := range from {
		batched = batched || len(ofType(q.processors, batchers...)) > 0
		for _, id := range ofType(q.processors, "causal") {
			if bytes, _ := d.conf.Get("processors::" + id + "::delivery::request_bytes").(int); bytes > 0 && (allowed == 0 || bytes < allowed) {
				allowed = bytes
			}
		}
	}
	// What lies behind the evidence connector is ours, and its queues were sized for our spans.
	stock := slices.ContainsFunc(d.upstream(p, false), carriesExplained)
	for _, id := range p.exporters {
		if d.isConnector(id) {
			continue
		}
		e := exporter{conf: d.conf, id: id, changes: d.changes}
		own := e.limit(allowed)
		limited := own != delivery.NoLimit
		if stock && e.widenQueues(limited && (batched || own.Bytes < delivery.RequestBytes)) {
			widened = true
		}
		if limited {
			limit = limit.And(e.boundMerging(own))
		}
	}
	return limit, widened
}

// childAttributes matches the attributes that only our child spans have.
var childAttributes = regexp.MustCompile(`kernel\.(cause|probe[^.]|wait\.)|causal\.(edge|graph)\.`)

// countsSpans reports whether a connector makes another signal of an application's spans. A connector
// that names an attribute of our child spans is there to count them, and is left alone.
func (d *deliveries) countsSpans(id string) bool {
	if !d.isConnector(id) || typeOf(id) == "evidence" || childAttributes.MatchString(fmt.Sprint(d.conf.Get("connectors::"+id))) {
		return false
	}
	// The datadog connector passes spans on as well as counting them.
	return typeOf(id) == "datadog" || len(receiving(d.pipelines, id)) == 0
}

// addBranch adds a pipeline that lends some exporters to the last step of another, and returns its processor.
func (d *deliveries) addBranch(name string, from []pipeline, exporters []string) string {
	d.changes["processors::causal/"+name] = map[string]any{"delivery": map[string]any{"role": string(delivery.Branch)}}
	d.changes["service::pipelines::traces/"+name] = map[string]any{
		"receivers": values(d.branchReceivers(from)), "processors": []any{"causal/" + name}, "exporters": values(exporters),
	}
	return "causal/" + name
}

// branchReceivers chooses the receiver that a branch must have and ignores. The Collector then copies
// whatever that receiver sends, and the timeline is the cheapest to copy.
func (d *deliveries) branchReceivers(from []pipeline) []string {
	for _, p := range d.pipelines {
		if found := ofType(p.receivers, "ebpf"); len(found) > 0 {
			return found[:1]
		}
	}
	for _, p := range from {
		for _, id := range p.receivers {
			if !d.isConnector(id) || !slices.ContainsFunc(d.pipelines, func(q pipeline) bool { return slices.Contains(q.exporters, id) }) {
				return []string{id}
			}
		}
	}
	return nil
}
