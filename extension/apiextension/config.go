package apiextension

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/confignet"
)

// Config is the extension's configuration.
type Config struct {
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Store names a store extension. Left out, it is the only one, if there is any.
	Store *component.ID `mapstructure:"store"`
	// AllowControl lets clients switch probes although they are not authenticated.
	AllowControl bool `mapstructure:"allow_control"`

	_ struct{} // prevents unkeyed literals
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
	if c.onUnixSocket() {
		return nil
	}
	endpoint := c.Server.NetAddr.Endpoint
	host, _, err := net.SplitHostPort(endpoint)
	if err != nil {
		return fmt.Errorf("'endpoint' must be host:port, not %q", endpoint)
	}
	if !isLoopback(host) && !c.authenticates() {
		return fmt.Errorf("'endpoint' %q is not on loopback, so it needs 'auth', or 'tls::client_ca_file'", endpoint)
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
