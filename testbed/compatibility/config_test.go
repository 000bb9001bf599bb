package compatibility

import (
	"encoding"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap/confmaptest"

	"github.com/underspan/underspan/connector/evidenceconnector"
	"github.com/underspan/underspan/exporter/kernelstoreexporter"
	"github.com/underspan/underspan/exporter/neo4jexporter"
	"github.com/underspan/underspan/extension/apiextension"
	"github.com/underspan/underspan/extension/replayextension"
	"github.com/underspan/underspan/extension/senderextension"
	"github.com/underspan/underspan/extension/storeextension"
	"github.com/underspan/underspan/processor/causalprocessor"
	"github.com/underspan/underspan/processor/domainprocessor"
	"github.com/underspan/underspan/receiver/ebpfreceiver"
	"github.com/underspan/underspan/testbed/internal/harness"
)

var ours = map[string][]component.Factory{
	"receivers":  {ebpfreceiver.NewFactory()},
	"processors": {causalprocessor.NewFactory(), domainprocessor.NewFactory()},
	"connectors": {evidenceconnector.NewFactory()},
	"exporters":  {kernelstoreexporter.NewFactory(), neo4jexporter.NewFactory()},
	"extensions": {apiextension.NewFactory(), replayextension.NewFactory(), senderextension.NewFactory(), storeextension.NewFactory()},
}

// missing lists the keys of a type that none of the values sets. It leaves out those within
// the Collector's own types, which are the Collector's to keep.
func missing(t reflect.Type, path string, values []any) (keys []string) {
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case t.Kind() == reflect.Pointer:
		return missing(t.Elem(), path, values)
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		var items []any
		for _, value := range values {
			list, _ := value.([]any)
			named, _ := value.(map[string]any)
			items = append(items, list...)
			for _, item := range named {
				items = append(items, item)
			}
		}
		return missing(t.Elem(), path+"[]", items)
	case strings.HasSuffix(t.PkgPath(), "/configoptional"):
		get, _ := reflect.PointerTo(t).MethodByName("Get")
		return missing(get.Type.Out(0), path, values)
	case t.Kind() == reflect.Struct && strings.HasPrefix(t.PkgPath(), "github.com/underspan/"):
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("mapstructure"), ",")
			if strings.Contains(options, "squash") {
				keys = append(keys, missing(field.Type, path, values)...)
			} else if field.IsExported() && name != "-" {
				var set []any
				for _, value := range values {
					if section, _ := value.(map[string]any); section[name] != nil {
						set = append(set, section[name])
					}
				}
				if set == nil {
					keys = append(keys, path+"."+name)
				}
				keys = append(keys, missing(field.Type, path+"."+name, set)...)
			}
		}
	}
	return keys
}

func samples(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func TestTheSamplesUseEveryKeyOfEveryComponent(t *testing.T) {
	var unused []string
	for section, factories := range ours {
		folders, err := filepath.Glob(harness.Path(strings.TrimSuffix(section, "s"), "*", "metadata.yaml"))
		require.NoError(t, err)
		require.Len(t, factories, len(folders), "a component is missing from the list of %s", section)
		for _, factory := range factories {
			var instances []any
			for _, path := range samples(t) {
				conf, err := confmaptest.LoadConf(path)
				require.NoError(t, err)
				components, _ := conf.Get(section).(map[string]any)
				for id, keys := range components {
					if kind, _, _ := strings.Cut(id, "/"); kind == factory.Type().String() {
						instances = append(instances, keys)
					}
				}
			}
			unused = append(unused, missing(reflect.TypeOf(factory.CreateDefaultConfig()), factory.Type().String(), instances)...)
		}
	}
	slices.Sort(unused)
	assert.Empty(t, strings.Join(unused, "\n"), "add these keys to the newest file in testdata")
}

func TestAMissingKeyIsFoundAtAnyDepth(t *testing.T) {
	keys := missing(reflect.TypeFor[ebpfreceiver.Config](), "ebpf", []any{map[string]any{"recorder": map[string]any{"save_when": []any{map[string]any{"failed": true}}}}})
	assert.Subset(t, keys, []string{"ebpf.targets.pids", "ebpf.probes.tcp.sampling", "ebpf.recorder.save_when[].service"})
	assert.NotContains(t, keys, "ebpf.recorder.save_when[].failed")
}

func TestEveryReleasesSampleIsValid(t *testing.T) {
	harness.NeedFiles(t)
	for _, path := range samples(t) {
		out, err := exec.Command(harness.Underspan(), "validate", "--config", path).CombinedOutput()
		assert.NoError(t, err, "%s: %s", path, out)
	}
}
