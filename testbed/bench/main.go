// Command bench measures Underspan: `bench overhead` the CPU that it adds, and
// `bench accuracy` its verdicts on the zoo and the services. `bench zoo` is the
// first half of that. docs/performance.md has the methods.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
)

var (
	rounds = flag.Int("rounds", 5, "overhead: rounds of fresh processes; accuracy, zoo: rounds of each incident")
	waves  = flag.Int("waves", 20, "accuracy: waves of concurrent requests to each service")
	misses = flag.Int("misses", 0, "accuracy, zoo: show this many spans of each row that did not get their answer")
	load   = flag.Bool("load", true, "accuracy, zoo: run unrelated work beside the incidents")
	only   = regexp.MustCompile("")
)

func main() {
	flag.TextVar(only, "only", regexp.MustCompile(""), "accuracy, zoo: only the incidents and services whose name matches this `regexp`")
	flag.Parse()
	run := map[string]func() error{"overhead": overhead, "accuracy": accuracy, "zoo": zooAlone}[flag.Arg(0)]
	if run == nil || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] overhead|accuracy|zoo")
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
