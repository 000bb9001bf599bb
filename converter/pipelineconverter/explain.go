package pipelineconverter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/causal/delivery"
)

// NewExplainFactory returns the factory of the converter behind --explain, which adds the
// ebpf receiver and the causal processor to a configuration. It keeps any settings that they
// have there, and needs the nop exporter. It must come before the converter of [NewFactory].
func NewExplainFactory() confmap.ConverterFactory {
	return confmap.NewConverterFactory(func(settings confmap.ConverterSettings) confmap.Converter {
		return explainer{settings.Logger}
	})
}

type explainer struct{ logger *zap.Logger }

func (e explainer) Convert(_ context.Context, conf *confmap.Conf) error {
	p := plan{conf: view(conf), changes: map[string]any{}}
	p.pipelines = tracesPipelines(p.conf)
	if err := p.addCausal(); err != nil {
		return err
	}
	if !slices.ContainsFunc(p.pipelines, hasCausal) {
		e.logger.Warn("--explain adds nothing: no traces pipeline takes spans that are to be explained here")
	}
	if err := p.addEBPF(); err != nil {
		return err
	}
	return apply(conf, p.changes)
}

// plan gathers the changes, and keeps its pipelines in step with them.
type plan struct {
	conf      *confmap.Conf
	pipelines []pipeline
	changes   map[string]any
}

// addCausal adds causal to the pipelines where spans enter. The pipelines behind a connector then get explained spans.
func (p *plan) addCausal() error {
	for i, q := range p.pipelines {
		if !p.takesSpans(q) || p.exportsTimeline(q) || p.reachesCausal(q) {
			continue
		}
		causal, err := p.define("processors", "causal")
		if err != nil {
			return err
		}
		key := "service::pipelines::" + q.name + "::processors"
		if !isList(p.conf.Get(key)) {
			return fmt.Errorf("'%s' must be a list of ids", key)
		}
		p.pipelines[i].processors = slices.Insert(q.processors, place(q.processors), causal)
		p.changes[key] = values(p.pipelines[i].processors)
	}
	return nil
}

// place returns where causal goes among processors: after the memory limiter, unless the limiter stands
// behind a processor that causal must precede.
func place(processors []string) (at int) {
	for i, id := range processors {
		switch kind := typeOf(id); {
		case kind == "memory_limiter":
			at = i + 1
		case slices.Contains(slices.Concat(samplers, batchers, afterCausal), kind):
			return at
		}
	}
	return at
}

// afterCausal are the processors that must see what causal adds.
var afterCausal = []string{"redaction", "domain"}

// addEBPF gives each causal processor a timeline through one pipeline only: all the pipelines that name it share the timeline.
func (p *plan) addEBPF() error {
	fed := fedByEBPF(p.pipelines)
	for _, q := range p.pipelines {
		before, causal := q.split()
		if causal == "" || fed[causal] || trustsRemote(p.conf, causal) {
			continue
		}
		fed[causal] = true
		ebpf, err := p.define("receivers", "ebpf")
		if err != nil {
			return err
		}
		key := "service::pipelines::" + q.name + "::receivers"
		if len(ofType(before, "memory_limiter")) == len(before) && isList(p.conf.Get(key)) {
			p.changes[key] = values(append(q.receivers, ebpf))
			continue
		}
		// The other processors might drop or change the timeline, so it goes round them.
		discard := p.unused("exporters::", "nop/explain")
		p.changes["exporters::"+discard] = nil
		p.changes["service::pipelines::"+p.unused("service::pipelines::", "traces/explain")] = map[string]any{
			"receivers": []any{ebpf}, "processors": []any{causal}, "exporters": []any{discard},
		}
	}
	return nil
}

// takesSpans reports whether spans enter the collector through a pipeline. It counts
// a connector that makes spans of another signal, such as otlp_json, as a receiver.
func (p *plan) takesSpans(q pipeline) bool {
	return slices.ContainsFunc(q.receivers, func(id string) bool {
		relays := p.conf.IsSet("connectors::"+id) && slices.ContainsFunc(p.pipelines, func(from pipeline) bool { return slices.Contains(from.exporters, id) })
		return typeOf(id) != "ebpf" && !relays
	})
}

func (p *plan) exportsTimeline(q pipeline) bool {
	return slices.ContainsFunc(ofType(q.receivers, "ebpf"), func(id string) bool { return isTrue(p.conf, "receivers::"+id+"::export_timeline") })
}

// reachesCausal reports whether a pipeline's spans already meet a causal processor. It looks at the
// configuration as it was given, so that causal stays where the user has put it.
func (p *plan) reachesCausal(q pipeline) bool {
	given := tracesPipelines(p.conf)
	return slices.ContainsFunc(given, func(later pipeline) bool {
		return hasCausal(later) && (later.name == q.name || leadsTo(p.conf, given, q, later))
	})
}

// define returns the id of the component of a type, and adds one if there is none. A lone
// ebpf/shop is taken, because a new ebpf beside it would watch more than its targets.
func (p *plan) define(section, kind string) (string, error) {
	all, _ := p.conf.Get(section).(map[string]any)
	found := slices.DeleteFunc(ofType(slices.Sorted(maps.Keys(all)), kind), func(id string) bool {
		return len(inRole(p.conf, []string{id}, delivery.Deliver, delivery.Branch)) > 0
	})
	switch {
	case len(found) == 0 && p.conf.IsSet(section+"::"+kind):
		return "", fmt.Errorf("--explain needs the name %s, which a processor that explains nothing has: call that one %[1]s/NAME", kind)
	case len(found) == 0:
		p.changes[section+"::"+kind] = nil
	case len(found) == 1:
		return found[0], nil
	case !slices.Contains(found, kind):
		return "", fmt.Errorf("--explain cannot choose among the %s %s: name one of them %s, or list one in the pipelines",
			section, strings.Join(found, ", "), kind)
	}
	return kind, nil
}

func (p *plan) unused(prefix, id string) string {
	for n, name := 2, id; ; n, name = n+1, fmt.Sprint(id, n) {
		if _, planned := p.changes[prefix+name]; !planned && !p.conf.IsSet(prefix+name) {
			return name
		}
	}
}

// isList is false for a value that [ids] would ignore in part: rewriting it would hide the mistake.
func isList(value any) bool {
	switch value := value.(type) {
	case nil, string:
		return true
	case []any:
		return len(ids(value)) == len(value)
	}
	return false
}

// values is a list as YAML gives it.
func values(ids []string) []any {
	list := make([]any, len(ids))
	for i, id := range ids {
		list[i] = id
	}
	return list
}
