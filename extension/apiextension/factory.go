package apiextension

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/extension"

	"github.com/underspan/underspan/extension/apiextension/internal/metadata"
)

// NewFactory returns the factory of the api extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, createDefaultConfig, create, metadata.ExtensionStability)
}

func createDefaultConfig() component.Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr.Endpoint = "localhost:4320"
	server.WriteTimeout = 0 // it would cut every watch short
	return &Config{Server: server, Dashboard: Dashboard{Enabled: true}}
}

func create(_ context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
	return &apiExtension{config: config.(*Config), settings: settings.TelemetrySettings}, nil
}
