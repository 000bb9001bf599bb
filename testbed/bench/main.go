// Command bench measures Underspan: `bench overhead` the CPU that it adds, and
// `bench accuracy` its verdicts. docs/performance.md has the methods.
package main

import (
	"flag"
	"fmt"
	"os"
)

var (
	rounds = flag.Int("rounds", 5, "overhead: rounds of fresh processes")
	waves  = flag.Int("waves", 20, "accuracy: waves of concurrent requests to each service")
	only   = flag.String("only", "", "accuracy: only the services whose name has this")
	misses = flag.Int("misses", 0, "accuracy: show this many spans that did not get their cause")
)

func main() {
	flag.Parse()
	run := map[string]func() error{"overhead": overhead, "accuracy": accuracy}[flag.Arg(0)]
	if run == nil || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] overhead|accuracy")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if os.Geteuid() != 0 {
		fmt.Fprintln(os.Stderr, "The benchmarks load probes, so they need root.")
		os.Exit(1)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
