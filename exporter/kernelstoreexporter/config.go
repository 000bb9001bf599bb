package kernelstoreexporter

import (
	"go.opentelemetry.io/collector/component"

	"github.com/underspan/underspan/internal/storage/asyncexport"
)

// Config is the exporter's configuration.
type Config struct {
	// Store names a store extension. If it is left out, the collector must have exactly one.
	Store *component.ID `mapstructure:"store"`
	// Sending holds keep_above, shed, timeout, sending_queue and retry_on_failure.
	Sending asyncexport.Config `mapstructure:",squash"`

	_ struct{} // prevents unkeyed literals
}
