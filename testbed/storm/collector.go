package storm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap/confmaptest"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Collector says which collector a storm goes through. The zero value is ours, on its defaults.
type Collector struct {
	// Stock leaves out every component of ours.
	Stock bool
	// Program replaces the core flavour.
	Program string
	// Overlay is YAML that is merged into the configuration.
	Overlay string
	// Perf names a file, into which perf records the collector's stacks during the load.
	Perf string
	// metrics is the address at which the collector serves its own metrics, or "".
	metrics string
}

// Pipeline is what a collector has beside its receivers, causal and the exporter.
type Pipeline int

// The pipelines.
const (
	Plain Pipeline = iota
	// Batched has `batch: {}` last, as the chart does.
	Batched
	// Limited has the packages' memory_limiter first.
	Limited
	// Packaged is the packages' whole configuration, with its store. For a stock collector it is Limited.
	Packaged
)

// receiver has the addresses of a collector's OTLP receiver.
type receiver struct{ grpc, http string }

// start keeps the collector's files in dir.
func (c Collector) start(pipeline Pipeline, from receiver, to, dir string, targets []int) (*harness.Process, error) {
	packagedFile := harness.Path("distro", "packages", "config.yaml")
	packaged, err := confmaptest.LoadConf(packagedFile)
	if err != nil {
		return nil, err
	}
	receivers := object{"otlp": object{"protocols": object{"grpc": object{"endpoint": from.grpc}, "http": object{"endpoint": from.http}}}}
	processors := object{"batch": object{}, "memory_limiter": packaged.Get("processors::memory_limiter")}
	traces := map[string][]any{"receivers": {"otlp"}, "processors": {}, "exporters": {"otlp_grpc"}}
	config := object{
		"receivers": receivers, "processors": processors,
		"exporters": object{"otlp_grpc": object{"endpoint": to, "tls": object{"insecure": true}}},
		"service":   object{"pipelines": object{"traces": traces}},
	}
	if pipeline == Limited || pipeline == Packaged {
		traces["processors"] = append(traces["processors"], "memory_limiter")
	}
	if !c.Stock {
		receivers["ebpf"] = object{"targets": object{"pids": targets}, "control": object{"directory": dir}}
		processors["causal"] = object{}
		traces["receivers"] = append(traces["receivers"], "ebpf")
		traces["processors"] = append(traces["processors"], "causal")
	}
	if pipeline == Batched {
		traces["processors"] = append(traces["processors"], "batch")
	}
	var layers []string
	if pipeline == Packaged && !c.Stock {
		layers = append(layers, packagedFile)
		delete(traces, "processors")
		traces["exporters"] = slices.Concat(packaged.Get("service::pipelines::traces::exporters").([]any), traces["exporters"])
		config["extensions"] = object{
			"store":        object{"directory": filepath.Join(dir, "store")},
			"health_check": object{"endpoint": harness.FreeAddress()},
			"api":          object{"endpoint": harness.FreeAddress()},
		}
	}
	text, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	command := []string{cmp.Or(c.Program, harness.Underspan())}
	for _, layer := range append(layers, "yaml:"+string(text), "yaml:"+cmp.Or(c.Overlay, "{}")) {
		command = append(command, "--config", layer)
	}
	telemetry := "{}"
	if host, port, isSet := strings.Cut(c.metrics, ":"); isSet {
		telemetry = fmt.Sprintf("service: {telemetry: {metrics: {readers: [{pull: {exporter: {prometheus: {host: %s, port: %s}}}}]}}}", host, port)
	}
	return harness.StartCollector(telemetry, command...)
}

type object = map[string]any
