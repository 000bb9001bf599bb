// Command underspan-core is the core flavour: Underspan with only a few stock
// components.
package main

import (
	"os"

	"github.com/underspan/underspan/internal/app/cli"
)

func main() {
	os.Exit(cli.Main("underspan-core", components))
}
