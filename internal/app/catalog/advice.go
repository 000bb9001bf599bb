package catalog

import (
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/confmap"
)

var sections = []string{"receivers", "processors", "exporters", "connectors", "extensions"}

// Build lists the types that a collector has, by section.
type Build map[string][]string

// Advise lists every component of a configuration that is missing or retired, and every retired
// key, each with its remedy. The Collector itself stops at the first in each section. A
// configuration that it accepts gets no advice.
func Advise(conf *confmap.Conf, build Build) (notes []string) {
	for _, section := range sections {
		all, _ := conf.Get(section).(map[string]any)
		for _, id := range slices.Sorted(maps.Keys(all)) {
			kind, _, _ := strings.Cut(id, "/")
			kind = strings.TrimSpace(kind)
			if slices.Contains(build[section], kind) {
				notes = append(notes, retiredKeys(conf, section, id, kind)...)
			} else if note := adviseOnType(build, section, kind); note != "" {
				if conf.IsSet("service::pipelines") && !isUsed(conf, section, id) {
					note = strings.Replace(note, ": ", ", and nothing uses it, so you can delete it. Otherwise: ", 1)
				}
				notes = append(notes, fmt.Sprintf("'%s::%s' %s", section, id, note))
			}
		}
	}
	if key := "service::telemetry::metrics::address"; conf.IsSet(key) {
		notes = append(notes, fmt.Sprintf("'%s' was removed upstream: in its place write\n  readers: [{pull: {exporter: {prometheus: %s}}}]", key, prometheusReader(conf.Get(key))))
	}
	return notes
}

// adviseOnType says why a build lacks a component type, and what to do. It returns "" for an
// unknown type.
func adviseOnType(build Build, section, kind string) string {
	if now, ok := retiredTypes[section+" "+normalizeType(kind)]; ok {
		return "was removed upstream: " + now
	}
	if i := slices.IndexFunc(build[section], func(known string) bool { return normalizeType(known) == normalizeType(kind) }); i >= 0 {
		return "is misspelt: write " + build[section][i]
	}
	if c, ok := Find(section, kind); ok {
		return c.howToGet()
	}
	if section == "receivers" && kind == "obi" {
		return "is in otelcol-contrib, but not in this build: it does not build from its Go module alone, so run it as a program of its own"
	}
	for _, other := range sections {
		if slices.Contains(build[other], kind) {
			return fmt.Sprintf("is in the wrong section: this build has %s under %s", kind, other)
		}
	}
	return ""
}

func (c Component) howToGet() string {
	if c.Full {
		return "is in the full flavour, but not in this build: use underspan, which `make build` builds"
	}
	return fmt.Sprintf("is in otelcol-contrib, but not in this build: add this line under `%s:` in Underspan's builder-config.yaml, and run `make custom`\n  - gomod: %s %s",
		c.Section, c.Package, c.Version)
}

func retiredKeys(conf *confmap.Conf, section, id, kind string) (notes []string) {
	owner, known := Find(section, kind)
	for _, k := range RetiredKeys {
		if key := section + "::" + id + "::" + k.Key; known && k.Section == section && owner.isCalled(k.Type) && conf.IsSet(key) {
			remedy := k.How
			if k.Now != "" {
				remedy = strings.TrimSuffix(fmt.Sprintf("use '%s'; %s", k.Now, k.How), "; ")
			}
			notes = append(notes, fmt.Sprintf("'%s' was removed upstream: %s", key, remedy))
		}
	}
	return notes
}

// isUsed reports whether the service section uses a component. It errs towards yes: any mention of
// the id counts.
func isUsed(conf *confmap.Conf, section, id string) bool {
	if section == "extensions" {
		return strings.Contains(fmt.Sprint(conf.Get("service::extensions")), id)
	}
	return strings.Contains(fmt.Sprint(conf.Get("service::pipelines")), id)
}

// prometheusReader turns the retired metrics address into the keys of a Prometheus reader that
// keeps the metrics' old names.
func prometheusReader(address any) string {
	host, port, err := net.SplitHostPort(fmt.Sprint(address))
	if _, notNumber := strconv.Atoi(port); err != nil || notNumber != nil {
		host, port = "localhost", "8888"
	} else if host == "" {
		host = "0.0.0.0"
	}
	return fmt.Sprintf("{host: %q, port: %s, without_scope_info: true, without_type_suffix: true, without_units: true}", host, port)
}

// unknownScheme matches the resolver's errors for an unknown scheme, in a ${} reference and in
// --config.
var unknownScheme = regexp.MustCompile(`scheme "(\w+)" is not supported|unsupported scheme on URI "(\w+):`)

// AdviseOnScheme is like Advise, for an error about a config provider, which arises before there is
// a configuration.
func AdviseOnScheme(err error) []string {
	if match := unknownScheme.FindStringSubmatch(err.Error()); match != nil {
		if c, ok := Find("providers", match[1]+match[2]); ok && !c.Full {
			return []string{fmt.Sprintf("the config provider %s %s", match[1]+match[2], c.howToGet())}
		}
	}
	return nil
}
