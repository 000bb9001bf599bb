package storeextension

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configtls"

	"github.com/underspan/underspan/internal/storage/store/clickhouse"
)

// Config is the extension's configuration.
type Config struct {
	// MaxAge is how long rows are kept.
	MaxAge time.Duration `mapstructure:"max_age"`
	// Directory holds the embedded store, and MaxSizeMiB bounds it.
	Directory  string `mapstructure:"directory"`
	MaxSizeMiB int64  `mapstructure:"max_size_mib"`
	// KeepLimits keeps the limits of age and size that an existing embedded store has, in place of those above.
	KeepLimits bool `mapstructure:"keep_limits"`
	// ClickHouse, if set, takes the embedded store's place.
	ClickHouse configoptional.Optional[ClickHouse] `mapstructure:"clickhouse"`

	_ struct{} // prevents unkeyed literals
}

// ClickHouse says where the tables are.
type ClickHouse struct {
	// Endpoint is a DSN of clickhouse-go's. The other keys override it, where they are set.
	Endpoint configopaque.String                             `mapstructure:"endpoint"`
	Username string                                          `mapstructure:"username"`
	Password configopaque.String                             `mapstructure:"password"`
	Database string                                          `mapstructure:"database"`
	TLS      configoptional.Optional[configtls.ClientConfig] `mapstructure:"tls"`
	// Cluster, if set, names a cluster over whose shards the tables are spread.
	Cluster    string `mapstructure:"cluster"`
	Replicated bool   `mapstructure:"replicated"`
	// CreateSchema allows creating and migrating the tables, and setting their TTL.
	CreateSchema bool `mapstructure:"create_schema"`

	_ struct{}
}

const (
	minAge, maxAge = time.Minute, 10 * 365 * 24 * time.Hour
	minMiB, maxMiB = 4, 1 << 24
)

// Validate reports every key that is wrong.
func (c *Config) Validate() error {
	var errs []error
	if c.MaxAge < minAge || c.MaxAge > maxAge {
		errs = append(errs, fmt.Errorf("'max_age' must be from 1m to %.0fh, not %v", maxAge.Hours(), c.MaxAge))
	}
	if c.MaxSizeMiB < minMiB || c.MaxSizeMiB > maxMiB {
		errs = append(errs, fmt.Errorf("'max_size_mib' must be from %d to %d, not %d", minMiB, maxMiB, c.MaxSizeMiB))
	}
	if c.Directory == "" {
		errs = append(errs, errors.New("'directory' must not be empty"))
	} else if c.ClickHouse.HasValue() && c.Directory != defaultDirectory {
		errs = append(errs, errors.New("'directory' and 'clickhouse' exclude each other: for both, use two store extensions"))
	}
	return errors.Join(errs...)
}

// Validate reports a key that is wrong.
func (c *ClickHouse) Validate() error { return c.options().Check() }

func (c *ClickHouse) options() clickhouse.Options {
	return clickhouse.Options{
		Endpoint: string(c.Endpoint), Username: c.Username, Password: string(c.Password), Database: c.Database,
		Cluster: c.Cluster, Replicated: c.Replicated, Migrate: c.CreateSchema,
	}
}
