package storeextension

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/extension"
	"go.uber.org/zap"

	"github.com/underspan/underspan/extension/storeextension/internal/metadata"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/clickhouse"
	"github.com/underspan/underspan/internal/storage/store/embedded"
)

const defaultDirectory = "/var/lib/underspan"

// NewFactory returns the factory of the store extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, createDefaultConfig, create, metadata.ExtensionStability)
}

func createDefaultConfig() component.Config {
	return &Config{
		MaxAge: embedded.DefaultLimits.Age, Directory: defaultDirectory, MaxSizeMiB: embedded.DefaultLimits.Bytes >> 20,
		ClickHouse: configoptional.Default(ClickHouse{CreateSchema: true}),
	}
}

func create(ctx context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
	s, err := open(ctx, config.(*Config), settings.Logger)
	if err != nil {
		return nil, err
	}
	return &storeExtension{store: s, logger: settings.Logger}, nil
}

func open(ctx context.Context, c *Config, logger *zap.Logger) (_ store.Store, err error) {
	if !c.ClickHouse.HasValue() {
		return embedded.New(embedded.Options{
			Directory: c.Directory, Limits: embedded.Limits{Bytes: c.MaxSizeMiB << 20, Age: c.MaxAge}, KeepLimits: c.KeepLimits, Logger: logger,
		})
	}
	options := c.ClickHouse.Get().options()
	options.MaxAge = c.MaxAge.Truncate(time.Second)
	if c.ClickHouse.Get().TLS.HasValue() {
		if options.TLS, err = c.ClickHouse.Get().TLS.Get().LoadTLSConfig(ctx); err != nil {
			return nil, fmt.Errorf("'clickhouse::tls': %w", err)
		}
	}
	return clickhouse.New(options)
}
