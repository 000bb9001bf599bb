package domainprocessor

import (
	"embed"
	"fmt"
	"strings"

	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/model/domain"
)

//go:embed presets/*.yaml
var presets embed.FS

// loadPreset reads a preset as the Collector reads a user's rules, so that a copy of the
// file means the same.
func loadPreset(name string) (spec domain.Spec, err error) {
	text, err := presets.ReadFile("presets/" + name + ".yaml")
	if err != nil {
		return spec, fmt.Errorf("'presets' must be among [%s], not %q", strings.Join(presetNames(), ", "), name)
	}
	retrieved, err := confmap.NewRetrievedFromYAML(text)
	if err != nil {
		return spec, err
	}
	conf, err := retrieved.AsConf()
	if err != nil {
		return spec, err
	}
	err = conf.Unmarshal(&spec)
	return spec, err
}

func presetNames() (names []string) {
	files, _ := presets.ReadDir("presets") // the directory is compiled in
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}
