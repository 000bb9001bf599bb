package pipelineconverter

import (
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/confmap"
)

var (
	// samplers would drop parts of a timeline.
	samplers = []string{"tail_sampling", "probabilistic_sampler"}
	// batchers pass spans on later, without the context that marks a timeline as ours.
	batchers = []string{"batch", "queue_batch", "queuebatch", "groupbytrace", "group_by_trace", "tail_sampling"}
	// localExporters are the exporters that are never a tracing back end.
	localExporters = []string{"file", "debug", "nop"}
)

// route follows one ebpf receiver's timeline through the pipelines.
type route struct {
	conf      *confmap.Conf
	pipelines []pipeline
	receiver  string
}

func (r route) check(p pipeline, visited []string) error {
	if slices.Contains(visited, p.name) {
		return nil // the Collector reports the cycle
	}
	key := "service::pipelines::" + p.name
	before, causal := p.split()
	if found := ofType(before, samplers...); len(found) > 0 {
		return fmt.Errorf("'%s::processors': %s would sample away the timeline of %s; put causal before it", key, found[0], r.receiver)
	}
	if causal != "" {
		if found := ofType(before, batchers...); len(found) > 0 && !trustsRemote(r.conf, causal) {
			return fmt.Errorf("'%s::processors': behind %s, %s cannot tell the timeline of %s from a forged one; put %[3]s before %[2]s",
				key, found[0], causal, r.receiver)
		}
		return nil
	}
	var errs []error
	for _, exporter := range p.exporters {
		if next := receiving(r.pipelines, exporter); len(next) > 0 && r.conf.IsSet("connectors::"+exporter) {
			for _, q := range next {
				errs = append(errs, r.check(q, append(visited, p.name)))
			}
		} else if !slices.Contains(localExporters, typeOf(exporter)) && !isTrue(r.conf, "receivers::"+r.receiver+"::export_timeline") {
			errs = append(errs, fmt.Errorf("'%s::exporters': %s would get the raw kernel timeline of %s; add causal to the pipeline's processors, "+
				"or set 'receivers::%[3]s::export_timeline' if it leads to a gateway", key, exporter, r.receiver))
		}
	}
	return errors.Join(errs...)
}

// split returns the processors before the first causal one that explains, and its id or "".
func (p pipeline) split() (before []string, causal string) {
	if i := slices.IndexFunc(p.processors, func(id string) bool { return typeOf(id) == "causal" && !slices.Contains(p.deliverers, id) }); i >= 0 {
		return p.processors[:i], p.processors[i]
	}
	return p.processors, ""
}

func hasCausal(p pipeline) bool {
	_, causal := p.split()
	return causal != ""
}

func trustsRemote(conf *confmap.Conf, causal string) bool {
	return isTrue(conf, "processors::"+causal+"::timeline::trust_remote")
}

func receiving(pipelines []pipeline, id string) []pipeline {
	return slices.DeleteFunc(slices.Clone(pipelines), func(p pipeline) bool { return !slices.Contains(p.receivers, id) })
}

func isTrue(conf *confmap.Conf, key string) bool { return conf.Get(key) == true }

// upstreamReceivers lists the receivers whose spans reach a pipeline, through connectors too.
func upstreamReceivers(pipelines []pipeline, p pipeline) []string {
	list := slices.Clone(p.receivers)
	for i := 0; i < len(list); i++ {
		for _, q := range pipelines {
			for _, id := range q.receivers {
				if slices.Contains(q.exporters, list[i]) && !slices.Contains(list, id) && !slices.Contains(q.receivers, list[i]) {
					list = append(list, id)
				}
			}
		}
	}
	return list
}

// fedByEBPF is the set of the causal processors that a timeline reaches.
func fedByEBPF(pipelines []pipeline) map[string]bool {
	fed := map[string]bool{}
	for _, p := range pipelines {
		if _, causal := p.split(); len(ofType(upstreamReceivers(pipelines, p), "ebpf")) > 0 {
			fed[causal] = true
		}
	}
	return fed
}

// warnings describes the pipelines that will run, but in which few spans can be explained.
func warnings(conf *confmap.Conf, pipelines []pipeline) (list []string) {
	fed := fedByEBPF(pipelines)
	for _, p := range pipelines {
		before, causal := p.split()
		if causal == "" {
			continue
		}
		if !fed[causal] && !trustsRemote(conf, causal) {
			list = append(list, fmt.Sprintf("No ebpf receiver feeds %s in pipeline %s, so its spans go unexplained", causal, p.name))
		}
		before = slices.Concat(before, upstream(conf, pipelines, p))
		if found := ofType(before, batchers...); len(found) > 0 {
			list = append(list, fmt.Sprintf("%s stands behind %s in pipeline %s: it cannot see who sent a span, and the timeline may have expired by then", causal, found[0], p.name))
		}
		if found := ofType(before, "domain"); len(found) > 0 {
			list = append(list, fmt.Sprintf("%s stands before %s in pipeline %s: its misses get no root cause, and kernel spans no business context; put it after %[2]s",
				found[0], causal, p.name))
		}
	}
	return list
}

// upstream lists the processors of the pipelines that lead to p and have no causal.
func upstream(conf *confmap.Conf, pipelines []pipeline, p pipeline) (processors []string) {
	for _, q := range pipelines {
		if leadsTo(conf, pipelines, q, p) && !hasCausal(q) {
			processors = append(processors, q.processors...)
		}
	}
	return processors
}

// leadsTo says whether connectors carry one pipeline's spans to another.
func leadsTo(conf *confmap.Conf, pipelines []pipeline, from, to pipeline) bool {
	sources := upstreamReceivers(pipelines, to)
	return slices.ContainsFunc(from.exporters, func(id string) bool { return slices.Contains(sources, id) && conf.IsSet("connectors::"+id) })
}
