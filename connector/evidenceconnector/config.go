package evidenceconnector

import (
	"fmt"

	"github.com/underspan/underspan/internal/evidence"
)

// Config is the connector's configuration.
type Config struct {
	// MaxEvents bounds those that wait for their spans to come from the causal
	// processor. It must cover the time that spans spend in batching and sampling.
	MaxEvents int `mapstructure:"max_events"`

	_ struct{} // prevents unkeyed literals
}

const leastEvents, mostEvents = 2 * evidence.MaxPerSpan, 1 << 24

// Validate reports a key that is wrong.
func (c *Config) Validate() error {
	if c.MaxEvents < leastEvents || c.MaxEvents > mostEvents {
		return fmt.Errorf("'max_events' must be from %d to %d, not %d", leastEvents, mostEvents, c.MaxEvents)
	}
	return nil
}
