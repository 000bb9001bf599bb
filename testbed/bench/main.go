// Command bench measures Underspan's cost and its verdicts. docs/performance.md has
// the methods.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"time"
)

var (
	rounds  = flag.Int("rounds", 5, "rounds of fresh processes; for accuracy and zoo, of each incident")
	waves   = flag.Int("waves", 20, "accuracy: waves of concurrent requests to each service")
	misses  = flag.Int("misses", 0, "accuracy, zoo, history: show this many spans of each row that did not get their answer")
	load    = flag.Bool("load", true, "accuracy, zoo: run unrelated work beside the incidents")
	soak    = flag.Duration("soak", 30*time.Minute, "memory: how long to run")
	keys    = flag.String("ebpf", "", "memory, accuracy, zoo: keys of the ebpf receiver, such as 'overhead_budget: 1%'")
	causal  = flag.String("causal", "", "accuracy, zoo: keys of the causal processor, such as 'explain_all: false'")
	lasts   = flag.Duration("for", 0, "losses: send requests for this long, and not for each storm's own time")
	alone   = flag.Bool("alone", false, "losses: leave out the stock collector")
	binary  = flag.String("collector", "", "our collector's `program`, in place of bin/underspan-core")
	overlay = flag.String("config", "", "losses, storms, bytes, history: `YAML` to merge into our collector's configuration")
	profile = flag.String("perf", "", "overhead, frameworks, losses, storms, bytes: record the stacks of our collector, and for the first two of its service, with perf, into this `file`")
	logs    = flag.Bool("logs", false, "losses, storms, bytes, history: print what the service and the collector wrote")
	stall   = flag.Duration("stall", 5*time.Minute, "history: how long the longest stalls last")
	only    = regexp.MustCompile("")
)

func main() {
	flag.TextVar(only, "only", regexp.MustCompile(""), "only the rows whose name matches this `regexp`")
	flag.Parse()
	run := map[string]func() error{
		"overhead": overhead, "frameworks": frameworks, "peers": peers, "throughput": throughput, "scale": scale, "memory": memory,
		"accuracy": accuracy, "zoo": zooAlone, "shed": zooShed, "losses": losses, "storms": storms, "bytes": exportedBytes, "history": history,
	}[flag.Arg(0)]
	if run == nil || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] overhead|frameworks|peers|throughput|scale|memory|accuracy|zoo|shed|losses|storms|bytes|history")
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
