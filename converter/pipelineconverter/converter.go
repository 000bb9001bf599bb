// Package pipelineconverter readies a configuration that uses the ebpf receiver or
// the causal processor. It refuses pipelines that would leak the kernel timeline
// to a tracing back end or lose it on the way, adds the sender extension to
// the OTLP receivers that feed causal, and tells causal of any memory limiter. It keeps what
// spans gain from costing any of them their delivery, and from changing the metrics that are
// made of them. It keeps recordings in files from other users. Any other configuration is left as it is.
//
// A second converter adds the two components to a configuration that lacks them.
package pipelineconverter

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/causal/delivery"
)

// NewFactory returns the converter's factory. It needs the sender extension in
// the same distribution.
func NewFactory() confmap.ConverterFactory {
	return confmap.NewConverterFactory(func(settings confmap.ConverterSettings) confmap.Converter {
		return converter{settings.Logger}
	})
}

type converter struct{ logger *zap.Logger }

func (c converter) Convert(_ context.Context, target *confmap.Conf) error {
	conf := view(target)
	pipelines := tracesPipelines(conf)
	var errs []error
	for _, p := range pipelines {
		for _, receiver := range ofType(p.receivers, "ebpf") {
			errs = append(errs, route{conf, pipelines, receiver}.check(p, nil))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, warning := range warnings(conf, pipelines) {
		c.logger.Warn(warning)
	}
	return errors.Join(apply(target, addSender(conf, pipelines)), apply(target, yieldToLimiter(conf, pipelines)), apply(target, addDelivery(conf, pipelines)),
		protectRecordings(target, c.logger))
}

type pipeline struct {
	name                             string
	receivers, processors, exporters []string
	// deliverers are the causal processors that explain nothing.
	deliverers []string
}

// tracesPipelines lists the traces pipelines. It leaves out branches, which ignore their receivers, and
// ignores what is malformed, which the Collector will report.
func tracesPipelines(conf *confmap.Conf) []pipeline {
	all, _ := conf.Get("service::pipelines").(map[string]any)
	var list []pipeline
	for _, name := range ofType(slices.Sorted(maps.Keys(all)), "traces") {
		keys, _ := all[name].(map[string]any)
		p := pipeline{name: name, receivers: ids(keys["receivers"]), processors: ids(keys["processors"]), exporters: ids(keys["exporters"])}
		p.deliverers = inRole(conf, p.processors, delivery.Deliver)
		if len(inRole(conf, p.processors, delivery.Branch)) == 0 {
			list = append(list, p)
		}
	}
	return list
}

// inRole returns the causal processors of a list that have one of the roles.
func inRole(conf *confmap.Conf, processors []string, roles ...delivery.Role) []string {
	return slices.DeleteFunc(ofType(processors, "causal"), func(id string) bool {
		role, _ := conf.Get("processors::" + id + "::delivery::role").(string)
		return !slices.Contains(roles, delivery.Role(role))
	})
}

// ids reads a list, or the comma-separated string that the Collector takes for one.
func ids(value any) (list []string) {
	switch value := value.(type) {
	case string:
		for id := range strings.SplitSeq(value, ",") {
			if id := strings.TrimSpace(id); id != "" {
				list = append(list, id)
			}
		}
	case []string:
		return value
	case []any:
		for _, item := range value {
			list = append(list, ids(item)...)
		}
	}
	return list
}

func typeOf(id string) string {
	kind, _, _ := strings.Cut(id, "/")
	return strings.TrimSpace(kind)
}

func ofType(list []string, types ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(id string) bool { return !slices.Contains(types, typeOf(id)) })
}
