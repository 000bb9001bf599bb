// Package catalog knows the components of otelcol-contrib, and what upstream has retired. It
// says what to do about a configuration that the Collector has refused for either reason.
package catalog

import (
	_ "embed"
	"path"
	"slices"
	"strings"
)

//go:generate go run ./generate ../../..

//go:embed components.tsv
var table string

// Component is a line of distro/contrib/builder-config.yaml.
type Component struct {
	Section string // such as "receivers"
	Package string
	Version string
	Full    bool // whether the full flavour has it
}

// Find returns the component that a section calls by a type, in its old or new spelling.
func Find(section, kind string) (Component, bool) {
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if c := (Component{fields[0], fields[1], fields[2], fields[3] == "full"}); c.Section == section && c.isCalled(kind) {
			return c, true
		}
	}
	return Component{}, false
}

// otherTypes lists the components whose type does not follow from their package. Usually the type
// is the package's name, with or without the kind at its end, and upstream's renamings only add
// underscores.
var otherTypes = map[string]string{
	"asapauthextension":         "asapclient",
	"oauth2clientauthextension": "oauth2client",
	"oidcauthextension":         "oidc",
	"otlpexporter":              "otlpgrpc",
	"podmanreceiver":            "podmanstats",
	"simpleprometheusreceiver":  "prometheussimple",
}

func (c Component) isCalled(kind string) bool {
	name := path.Base(c.Package)
	types := []string{name, strings.TrimSuffix(name, singular(c.Section))}
	if other, ok := otherTypes[name]; ok {
		types = append(types, other)
	}
	return slices.Contains(types, normalizeType(kind))
}

func normalizeType(kind string) string { return strings.ToLower(strings.ReplaceAll(kind, "_", "")) }

func singular(section string) string { return strings.TrimSuffix(section, "s") }
