package launch

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/featuregate"
)

// The components that a run adds.
const (
	summaryID = "run_summary"
	outID     = "file/run"
	discardID = "nop/run"
)

// overlay turns any configuration, even an empty one, into that of a run. It keeps the
// user's processors and exporters, and replaces where spans come from and whom
// the probes watch.
type overlay struct {
	grpc, http string
	out, store string
}

func (o *overlay) Convert(_ context.Context, conf *confmap.Conf) error {
	unused := slices.DeleteFunc(keys(conf, "processors"), func(id string) bool { return id == "causal" || kind(id) == "domain" })
	if len(unused) > 0 && len(keys(conf, "service::pipelines")) == 0 {
		return fmt.Errorf("'processors::%s' is in no pipeline: list it in 'service::pipelines::traces::processors'", unused[0])
	}
	// A run looks into one program, so nothing is shed for its cost.
	receiver := map[string]any{"overhead_budget": "100%", "control": map[string]any{"enabled": false}}
	profiles := map[string]any{"enabled": true, "types": []any{"cpu", "offcpu"}, "frequency": 199, "stacks_per_second": 1000}
	for _, id := range keys(conf, "receivers") {
		if kind(id) == "ebpf" {
			settings, _ := conf.Get("receivers::" + id).(map[string]any)
			maps.Copy(receiver, settings)
		}
	}
	if given, isMap := receiver["profiles"].(map[string]any); isMap || receiver["profiles"] == nil {
		maps.Copy(profiles, given)
		receiver["profiles"] = profiles
	}
	// A run has no flag for feature gates. An error means that the Collector has done away with this gate.
	if hasKind(keys(conf, "service::pipelines"), "profiles") {
		_ = featuregate.GlobalRegistry().Set("service.profilesSupport", true)
	}
	delete(receiver, "keep_capabilities") // the program would lose them too
	// The collector never watches itself, so its own pid stands for its children.
	receiver["targets"] = map[string]any{"pids": []any{os.Getpid()}}

	changes := o.pipelines(conf)
	conf.Delete("receivers")
	conf.Delete("service::pipelines")
	changes["receivers::ebpf"] = receiver
	changes["receivers::otlp::protocols::grpc::endpoint"] = o.grpc
	changes["receivers::otlp::protocols::http::endpoint"] = o.http
	changes["exporters::"+summaryID], changes["exporters::"+discardID] = nil, nil
	if o.out != "" {
		changes["exporters::"+outID] = map[string]any{"path": o.out, "append": true}
	}
	if o.store != "" {
		addStore(conf, changes, o.store)
	}
	for key, quiet := range map[string]any{
		"service::telemetry::logs::level":              "warn",
		"service::telemetry::logs::disable_stacktrace": true,
		"service::telemetry::logs::disable_caller":     true,
	} {
		if !conf.IsSet(key) {
			changes[key] = quiet
		}
	}
	// Every span is explained, and may wait for its stack to be named.
	for _, id := range append(keys(conf, "processors"), "causal") {
		for key, value := range map[string]any{"explain_all": true, "cpu_budget": "100%", "max_wait": "8s"} {
			if key := "processors::" + id + "::" + key; kind(id) == "causal" && !conf.IsSet(key) {
				changes[key] = value
			}
		}
	}
	if !conf.IsSet("service::telemetry::metrics") {
		changes["service::telemetry::metrics::level"] = "none" // its port may be taken
	}
	return conf.Merge(confmap.NewFromStringMap(changes))
}

// pipelines feeds the user's pipelines from the run's receivers. Pipelines that only
// other receivers fed are left out.
func (o *overlay) pipelines(conf *confmap.Conf) map[string]any {
	changes := map[string]any{}
	signals := map[string]bool{}
	names, connectors := keys(conf, "service::pipelines"), keys(conf, "connectors")
	rules := unplacedRules(conf)
	for _, name := range names {
		key := "service::pipelines::" + name
		given := list(conf, key+"::receivers")
		receivers := slices.DeleteFunc(slices.Clone(given), func(id string) bool { return !slices.Contains(connectors, id) })
		processors, exporters := list(conf, key+"::processors"), list(conf, key+"::exporters")
		if hasKind(given, "ebpf") && !hasKind(processors, "causal") && hasKind(exporters, "file") { // it saves the timeline
			receivers = append(receivers, "ebpf")
			if hasKind(given, "otlp") {
				receivers = append(receivers, "otlp")
			}
		} else if len(given) == 0 || hasKind(given, "otlp") {
			receivers = append(receivers, "otlp")
			if kind(name) == "traces" {
				receivers, processors = append(receivers, "ebpf"), withCausal(processors, rules)
				if !signals["traces"] {
					exporters = append(exporters, o.exporters()...)
				}
			}
			signals[kind(name)] = true
		}
		if hasKind(given, "ebpf") && kind(name) != "traces" && !slices.Contains(receivers, "ebpf") {
			receivers = append(receivers, "ebpf")
		}
		if len(receivers) > 0 {
			changes[key] = pipeline(receivers, processors, exporters)
		}
	}
	if !signals["traces"] {
		exporters := o.exporters()
		if len(names) == 0 { // a file of exporters alone
			exporters = append(exporters, keys(conf, "exporters")...)
		}
		changes["service::pipelines::traces/run"] = pipeline([]string{"otlp", "ebpf"}, withCausal(nil, rules), exporters)
	}
	// SDKs send these to the same endpoint, and complain if it refuses them.
	for _, signal := range []string{"metrics", "logs"} {
		if !signals[signal] {
			changes["service::pipelines::"+signal+"/run"] = pipeline([]string{"otlp"}, nil, []string{discardID})
		}
	}
	return changes
}

func (o *overlay) exporters() []string {
	ids := []string{summaryID}
	if o.out != "" {
		ids = append(ids, outID)
	}
	if o.store != "" {
		ids = append(ids, writerID, evidenceID)
	}
	return ids
}

// unplacedRules lists the domain processors that are in no pipeline, so that a file
// of business rules alone is enough for a run.
func unplacedRules(conf *confmap.Conf) []string {
	return slices.DeleteFunc(keys(conf, "processors"), func(id string) bool {
		return kind(id) != "domain" || slices.ContainsFunc(keys(conf, "service::pipelines"), func(name string) bool {
			return slices.Contains(list(conf, "service::pipelines::"+name+"::processors"), id)
		})
	})
}

// withCausal adds causal to processors that lack it, behind only the memory limiter, and puts the
// domain processors in rules right after it.
func withCausal(processors, rules []string) []string {
	at := slices.IndexFunc(processors, func(id string) bool { return kind(id) == "causal" })
	if at < 0 {
		at = 0
		for at < len(processors) && kind(processors[at]) == "memory_limiter" {
			at++
		}
		processors = slices.Insert(processors, at, "causal")
	}
	return slices.Insert(processors, at+1, rules...)
}

func pipeline(receivers, processors, exporters []string) map[string]any {
	return map[string]any{"receivers": receivers, "processors": processors, "exporters": exporters}
}

func kind(id string) string {
	kind, _, _ := strings.Cut(id, "/")
	return kind
}

func hasKind(ids []string, wanted string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return kind(id) == wanted })
}

func keys(conf *confmap.Conf, key string) []string {
	section, _ := conf.Get(key).(map[string]any)
	return slices.Sorted(maps.Keys(section))
}

func list(conf *confmap.Conf, key string) []string {
	var out struct {
		IDs []string `mapstructure:"ids"`
	}
	// What is no list of ids ends up as a pipeline that the Collector refuses.
	_ = confmap.NewFromStringMap(map[string]any{"ids": conf.Get(key)}).Unmarshal(&out)
	return out.IDs
}
