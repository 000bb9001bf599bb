package domainprocessor

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func load(t *testing.T, yaml string) (*Config, error) {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	if conf.IsSet("processors") {
		conf, err = conf.Sub("processors::domain")
		require.NoError(t, err)
	}
	config := createDefaultConfig().(*Config)
	if err := conf.Unmarshal(config); err != nil {
		return nil, err
	}
	return config, config.Validate()
}

func TestErrorsQuoteTheKey(t *testing.T) {
	event := func(keys string) string { return "events: [{name: e, match: [{span: x}], " + keys + "}]" }
	window := func(keys string) string { return "{presets: [payments], windows: {w: {" + keys + "}}}" }
	var manyKeys string
	for n := range 129 {
		manyKeys += fmt.Sprintf("{k%d}", n)
	}
	for yaml, wants := range map[string][]string{
		"{}":                                    {"'presets' or 'events'"},
		"{presets: [shop], memory_mib: -1}":     {`'presets' must be among [payments], not "shop"`, "'memory_mib'"},
		"events: [{match: [{span: x}]}]":        {"'events[0].name'"},
		"events: [{name: a b}]":                 {`not "a b"`, "'events[a b].match' must be set"},
		"events: [{name: e, match: [{}]}]":      {"'events[e].match[0].span' or 'attributes'"},
		"events: [{name: e, match: {span: x}}]": {"'events[0].match'"},
		"events: [{name: e, match: [{span: 'a)(', attributes: {k: ''}}]}]":    {"'events[e].match[0].span' is not a regular", "'events[e].match[0].attributes.k'"},
		"events: [{name: e, match: [{attributes: {k: 007}}]}]":                {"attributes[k]' expected type 'string'"},
		"{presets: [payments], events: [{name: payment}, {name: payment}]}":   {`"payment" twice`},
		"events: [" + strings.Repeat("{name: e},", 257) + "]":                 {"'events' has 257 entries, and the limit is 256"},
		event("id: '" + manyKeys + "'"):                                       {"129 attributes"},
		event("id: '{a', description: 'b]'"):                                  {"'events[e].id' is not a template", "'events[e].description'"},
		event("deadline: 250, window: w, triggered_by: [f]"):                  {"'events[e].deadline'", "'events[e].window'", "'events[e].triggered_by'"},
		event("deadlin: 1s"):                                                  {"invalid keys: deadlin"},
		window("days: [weekdays], open: '24:00', close: 5pm"):                 {"'windows.w.time_zone'", "'windows.w.days'", "'windows.w.open'", "'windows.w.close'"},
		window("time_zone: Mars/Olympus, every: 60, except: [01/02/2027]"):    {"Mars/Olympus", "'windows.w.every'", "'windows.w.except'"},
		window("time_zone: Local, length: 1m, except: [2027-01-02 10:00:00]"): {"'windows.w.time_zone'", "'windows.w.length'", "'windows.w.except'"},
	} {
		_, err := load(t, yaml)
		for _, want := range wants {
			assert.ErrorContains(t, err, want, yaml)
		}
	}
}

func TestAPresetMeansTheSameWhenSavedOnWindows(t *testing.T) {
	for _, name := range presetNames() {
		text, err := presets.ReadFile("presets/" + name + ".yaml")
		require.NoError(t, err)
		preset, err := loadPreset(name)
		require.NoError(t, err)
		copied, err := load(t, "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
		require.NoError(t, err)
		assert.Equal(t, preset.Events, copied.Events)
		assert.Equal(t, preset.Windows, copied.Windows)
	}
}

func TestAPrintedConfigMeansTheSame(t *testing.T) {
	config, err := load(t, `{presets: [payments], events: [{name: settlement, window: ""}, {name: clearing, triggered_by: []}]}`)
	require.NoError(t, err)
	printed, again := confmap.New(), &Config{}
	require.NoError(t, printed.Marshal(config))
	require.NoError(t, printed.Unmarshal(again))
	assert.Equal(t, config.Events, again.Events)
	_, err = load(t, `{presets: [payments], windows: {w: {time_zone: UTC, except: ["2027-12-27T00:00:00Z"]}}}`)
	assert.NoError(t, err)
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	page, err := os.ReadFile("../../docs/domain.md")
	require.NoError(t, err)
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		_, err := load(t, example[1])
		assert.NoError(t, err, example[1])
	}
}
