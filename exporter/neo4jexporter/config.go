package neo4jexporter

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configtls"

	"github.com/underspan/underspan/internal/storage/asyncexport"
)

// Config is the exporter's configuration.
type Config struct {
	// Endpoint is a Bolt URI. Its scheme decides whether TLS is used.
	Endpoint string `mapstructure:"endpoint"`
	// With no Username there is no authentication.
	Username string              `mapstructure:"username"`
	Password configopaque.String `mapstructure:"password"`
	// Database is by default the user's home database.
	Database string                                          `mapstructure:"database"`
	TLS      configoptional.Optional[configtls.ClientConfig] `mapstructure:"tls"`

	// MaxAge is how long a row is kept, from its start. With 0 it is kept for ever.
	MaxAge time.Duration `mapstructure:"max_age"`
	// MaxProcesses and MaxResources bound the nodes for processes and for resources. Those beyond
	// a bound share one more node.
	MaxProcesses int `mapstructure:"max_processes"`
	MaxResources int `mapstructure:"max_resources"`

	Sending asyncexport.Config `mapstructure:",squash"`

	_ struct{} // prevents unkeyed literals
}

const century = 100 * 365 * 24 * time.Hour

// Validate reports a key that is wrong.
func (c *Config) Validate() error {
	switch {
	case c.Password != "" && c.Username == "":
		return errors.New("'password' needs a 'username'")
	case c.MaxAge != 0 && (c.MaxAge < time.Minute || c.MaxAge > century):
		return fmt.Errorf("'max_age' must be 0, or a duration from 1m to 100 years such as 72h, not %v", c.MaxAge)
	case c.MaxProcesses < 1:
		return fmt.Errorf("'max_processes' must be 1 or more, not %d", c.MaxProcesses)
	case c.MaxResources < 1:
		return fmt.Errorf("'max_resources' must be 1 or more, not %d", c.MaxResources)
	}
	_, err := c.uri()
	return err
}

// uri is the endpoint as the driver needs it. No error quotes the endpoint, as it may hold a password.
func (c *Config) uri() (string, error) {
	u, err := url.Parse(c.Endpoint)
	if err != nil {
		u = &url.URL{}
	}
	protocol, security, _ := strings.Cut(u.Scheme, "+")
	switch u.Scheme {
	case "bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc":
		if u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
			return "", errors.New("'endpoint' must have a host and no path; a database's name goes in 'database'")
		}
	case "bolt+unix":
		if u.Host != "" || u.Path == "" {
			return "", errors.New("'endpoint' must have a socket's path and no host, as in bolt+unix:///run/neo4j.sock")
		}
	default:
		return "", errors.New("'endpoint' must be a URI such as neo4j+s://host:7687, with the scheme bolt or neo4j, and +s for TLS")
	}
	if u.User != nil {
		return "", errors.New("'endpoint' must hold no credentials: use 'username' and 'password'")
	}
	if !c.TLS.HasValue() {
		return c.Endpoint, nil
	}
	switch settings, encrypted := c.TLS.Get(), security == "s" || security == "ssc"; {
	case encrypted && settings.Insecure:
		return "", fmt.Errorf("'tls::insecure' turns TLS off, but the scheme %s of 'endpoint' asks for it", u.Scheme)
	case !encrypted && !settings.Insecure:
		return "", fmt.Errorf("'tls' is set, but the scheme %s of 'endpoint' does not encrypt: use %s+s", u.Scheme, protocol)
	case settings.ServerName != "":
		return "", errors.New("'tls::server_name_override' is not supported: Neo4j's driver checks the name that it dials")
	case security == "ssc" && (settings.CAFile != "" || settings.CAPem != ""):
		return "", fmt.Errorf("'tls' names a CA, but the scheme %s of 'endpoint' checks no certificate: use %s+s", u.Scheme, protocol)
	case encrypted && settings.InsecureSkipVerify:
		u.Scheme = protocol + "+ssc" // the driver heeds only the scheme
	}
	return u.String(), nil
}
