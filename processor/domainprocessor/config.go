package domainprocessor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/underspan/underspan/internal/model/domain"
)

// Config is the processor's configuration.
type Config struct {
	// Presets name built-in rules. A later preset overrides an earlier one, and
	// Events and Windows override all presets.
	Presets []string          `mapstructure:"presets"`
	Events  []Event           `mapstructure:"events"`
	Windows map[string]Window `mapstructure:"windows"`
	// MemoryMiB bounds what is kept of earlier batches. With 0, context passes
	// only within a batch.
	MemoryMiB int `mapstructure:"memory_mib"`

	_ struct{} // prevents unkeyed literals
}

type (
	// Event is the rule for one kind of event.
	Event = domain.EventSpec
	// Match is one way for a span to be an event.
	Match = domain.MatchSpec
	// Window is a time of day that recurs.
	Window = domain.WindowSpec
)

const maxMemoryMiB = 1 << 14

// Validate reports every key that is wrong.
func (c *Config) Validate() error {
	_, err := c.rules()
	if c.MemoryMiB < 0 || c.MemoryMiB > maxMemoryMiB {
		err = errors.Join(err, fmt.Errorf("'memory_mib' must be from 0 to %d, not %d", maxMemoryMiB, c.MemoryMiB))
	}
	return err
}

func (c *Config) rules() (*domain.Rules, error) {
	if len(c.Presets) == 0 && len(c.Events) == 0 {
		return nil, errors.New("'presets' or 'events' must be set")
	}
	if i := slices.IndexFunc(c.Events, func(e Event) bool { return e.Name == "" }); i >= 0 {
		return nil, fmt.Errorf("'events[%d].name' must be set", i)
	}
	var base domain.Spec
	for _, name := range c.Presets {
		preset, err := loadPreset(name)
		if err != nil {
			return nil, err
		}
		base = preset.Over(base)
	}
	return domain.Compile(domain.Spec{Events: c.Events, Windows: c.Windows}.Over(base))
}
