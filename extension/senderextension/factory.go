package senderextension

import (
	"context"
	"net/http"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"

	"github.com/underspan/underspan/extension/senderextension/internal/metadata"
	"github.com/underspan/underspan/internal/causal/sender"
)

// Config is the extension's configuration. The pipeline converter writes it.
type Config struct {
	// PrivateFiles and PrivateDirectories are where file exporters write recordings.
	PrivateFiles       []PrivateFile      `mapstructure:"private_files"`
	PrivateDirectories []PrivateDirectory `mapstructure:"private_directories"`

	_ struct{} // prevents unkeyed literals
}

// NewFactory returns the factory of the sender extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type,
		func() component.Config { return &Config{} },
		func(_ context.Context, _ extension.Settings, config component.Config) (extension.Extension, error) {
			return middleware{&protector{config: config.(*Config)}}, nil
		},
		metadata.ExtensionStability)
}

type middleware struct{ *protector }

var _ extensionmiddleware.HTTPServer = middleware{}

func (middleware) GetHTTPHandler(context.Context) (extensionmiddleware.WrapHTTPHandlerFunc, error) {
	return func(_ context.Context, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, sender.Remember(r)) }), nil
	}, nil
}
