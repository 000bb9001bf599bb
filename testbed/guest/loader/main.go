// Loader is a guest's init. It loads every program of every object under /objects, prints
// an inventory, and turns the machine off. With the argument "features" it also tries the probes.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/cilium/ebpf/rlimit"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/testbed/guest/inventory"
	"github.com/underspan/underspan/testbed/guest/machine"
)

func main() {
	if slices.Contains(os.Args, "subject") {
		if err := act(); err != nil {
			log.Fatal(err)
		}
		return
	}
	if os.Getpid() != 1 {
		log.Fatal("this program runs only as a guest's init")
	}
	if err := run(); err != nil {
		log.Print(err)
	}
	machine.TurnOff()
}

func run() (err error) {
	if err := errors.Join(machine.SetUp(), rlimit.RemoveMemlock()); err != nil {
		return err
	}
	found := inventory.Inventory{Release: probe.KernelRelease()}
	if slices.Contains(os.Args, "features") {
		found.Features = tryFeatures()
	}
	found.Programs, err = loadObjects()
	if err != nil {
		return err
	}
	text, err := json.Marshal(found)
	fmt.Printf("\n%s%s\n", inventory.Prefix, text)
	return err
}
