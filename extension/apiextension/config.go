package apiextension

import (
	"fmt"
	"net"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/confignet"

	"github.com/underspan/underspan/internal/app/api"
	"github.com/underspan/underspan/internal/app/dashboard"
)

// Config is the extension's configuration.
type Config struct {
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Store names a store extension. If it is left out, the collector may have one store or none.
	Store *component.ID `mapstructure:"store"`
	// AllowControl lets the clients that may read also switch probes, although no authenticator is configured.
	AllowControl bool      `mapstructure:"allow_control"`
	Dashboard    Dashboard `mapstructure:"dashboard"`

	_ struct{} // prevents unkeyed literals
}

// Dashboard configures the pages that are served beside the API.
type Dashboard struct {
	Enabled bool `mapstructure:"enabled"`
	// TraceLinks has a URL with {trace_id} in it for each of your other tools, by its name.
	TraceLinks map[string]string `mapstructure:"trace_links"`

	_ struct{}
}

// authenticates reports whether a client must prove who it is, to an extension or by its certificate.
func (c *Config) authenticates() bool {
	return c.Server.Auth.HasValue() || c.Server.TLS.HasValue() && c.Server.TLS.Get().ClientCAFile != ""
}

func (c *Config) onUnixSocket() bool {
	return c.Server.NetAddr.Transport == confignet.TransportTypeUnix
}

// Validate reports a key that is wrong.
func (c *Config) Validate() error {
	for name, pattern := range c.Dashboard.TraceLinks {
		if err := dashboard.CheckLink(name, pattern); err != nil {
			return fmt.Errorf("'dashboard::trace_links': %w", err)
		}
	}
	if c.onUnixSocket() {
		return nil
	}
	endpoint := c.Server.NetAddr.Endpoint
	host, _, err := net.SplitHostPort(endpoint)
	if err != nil {
		return fmt.Errorf("'endpoint' must be host:port, not %q", endpoint)
	}
	if !api.IsLoopback(host) && !c.authenticates() {
		return fmt.Errorf("'endpoint' %q is not on loopback, so it needs 'auth', or 'tls::client_ca_file'", endpoint)
	}
	return nil
}
