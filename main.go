// Command underspan is the full flavour: an OpenTelemetry Collector that
// explains slow spans from the kernel.
package main

import (
	"os"

	"github.com/underspan/underspan/internal/app/cli"
)

func main() {
	os.Exit(cli.Main("underspan", components))
}
