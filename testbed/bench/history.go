package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/underspan/underspan/testbed/storm"
)

// maxLateness is how late a span may arrive, and still be owed its verdict.
const maxLateness = 30 * time.Second

// history fails unless slow spans get their causes on a node that switches as often as it can.
func history() (missed error) {
	if *stall <= storm.SlowRequest {
		return fmt.Errorf("-stall must be over %s", storm.SlowRequest)
	}
	neighbours := []storm.Neighbour{
		{Service: storm.Go}, {Service: storm.Flask}, {Service: storm.Node}, {Service: storm.Java},
		{Service: storm.Go, ExportEvery: maxLateness}, {Service: storm.Node, ExportEvery: maxLateness},
	}
	stalls := slices.Compact([]time.Duration{min(15*time.Second, *stall), *stall})
	for _, node := range []storm.BusyNode{{Name: "threads in ping-pong", PingPong: true}, {Name: "a Go service flat out", FlatOut: true}} {
		if !only.MatchString(node.Name) {
			continue
		}
		node.Neighbours, node.Stalls = neighbours, stalls
		result, err := node.Run(storm.Collector{Program: *binary, Overlay: *overlay})
		if *logs {
			fmt.Print(result.Log)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
		printHistory(node.Name, result)
		if err := result.Check(); err != nil {
			missed = errors.Join(missed, fmt.Errorf("beside %s:\n%w", node.Name, err))
		}
	}
	return missed
}

func printHistory(load string, r storm.BusyResult) {
	fmt.Printf("Verdicts beside %s, at %.0f context switches a second in the busy traced process\n\n", load, r.Switches)
	fmt.Println("| Service | Requests of | Latest arrival, s | Slow spans | Right | Required | Never arrived | Other verdicts (causal.unexplained) |\n|---|--:|--:|--:|--:|--:|--:|---|")
	for _, t := range r.Tallies {
		fmt.Printf("| %s | %s | %.1f | %d | %s | %d%% | %d | %s |\n", t.Neighbour, t.Lasts, t.Latest.Seconds(), t.Total(), share(t.Right, t.Total()), t.MinRight(), t.Missing, t.Others)
	}
	fmt.Printf("\nThe collector took %.2f cores and at most %d MiB. It read %d records, lost %d and refused %d chunks. Shed at the end: %v.\n\n",
		r.Cores, r.PeakMemory>>20, r.Records, r.LostRecords, r.RefusedChunks, r.Shed)
	for _, t := range r.Tallies {
		for _, miss := range t.Misses[:min(*misses, len(t.Misses))] {
			fmt.Printf("%s, %s", t.Neighbour, miss)
		}
	}
}
