package apiextension

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/extension"

	"github.com/underspan/underspan/extension/apiextension/internal/metadata"
	"github.com/underspan/underspan/internal/hub"
)

type factory struct {
	extension.Factory
	hub.Owner
}

// NewFactory returns the factory of the api extension.
func NewFactory() extension.Factory {
	f := new(factory)
	f.Factory = extension.NewFactory(metadata.Type, createDefaultConfig, f.create, metadata.ExtensionStability)
	return f
}

func createDefaultConfig() component.Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr.Endpoint = "localhost:4320"
	server.WriteTimeout = 0 // it would cut every watch short
	return &Config{Server: server, Dashboard: Dashboard{Enabled: true}}
}

func (f *factory) create(_ context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
	return &apiExtension{config: config.(*Config), settings: settings.TelemetrySettings, owner: &f.Owner}, nil
}
