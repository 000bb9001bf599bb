package cli

import (
	"context"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/otelcol"

	"github.com/underspan/underspan/internal/app/catalog"
)

// adviser is a converter that only remembers the configuration, so that notes can give advice after
// a failure. The Collector alone thus decides what is accepted, and words its own errors.
type adviser struct {
	factories func() (otelcol.Factories, error)
	conf      *confmap.Conf
}

func advise(settings *otelcol.CollectorSettings) *adviser {
	a := &adviser{factories: settings.Factories}
	resolver := &settings.ConfigProviderSettings.ResolverSettings
	resolver.ConverterFactories = slices.Concat([]confmap.ConverterFactory{
		confmap.NewConverterFactory(func(confmap.ConverterSettings) confmap.Converter { return a }),
	}, resolver.ConverterFactories)
	return a
}

func (a *adviser) Convert(_ context.Context, conf *confmap.Conf) error {
	a.conf = conf
	return nil
}

func (a *adviser) notes(failure error) []string {
	notes := catalog.AdviseOnScheme(failure)
	if a.conf == nil {
		return notes
	}
	f, err := a.factories()
	if err != nil {
		return notes
	}
	return append(notes, catalog.Advise(confmap.NewFromStringMap(a.conf.ToStringMap()), catalog.Build{
		"receivers": types(f.Receivers), "processors": types(f.Processors), "exporters": types(f.Exporters),
		"connectors": types(f.Connectors), "extensions": types(f.Extensions),
	})...)
}

// types lists the factories' types, the current spellings before the deprecated ones.
func types[F component.Factory](factories map[component.Type]F) []string {
	var current, older []string
	for kind, factory := range factories {
		if kind == factory.Type() {
			current = append(current, kind.String())
		} else {
			older = append(older, kind.String())
		}
	}
	return append(current, older...)
}
