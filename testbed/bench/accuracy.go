package main

import (
	"fmt"
	"strings"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

func accuracy() error {
	fmt.Printf("Verdicts on slow spans, in %d waves of %d requests with different faults\n\n", *waves, zoo.Concurrency)
	fmt.Println("| Service | Slow spans | Right | Unknown | Wrong | Not scored |\n|---|--:|--:|--:|--:|--:|")
	var confidences []zoo.Confidence
	services := zoo.Services
	if zoo.HasVirtualThreads() {
		services = append(services, zoo.VirtualThreads)
	}
	for _, service := range services {
		if !strings.Contains(service.Name, *only) {
			continue
		}
		score, err := service.Measure(*waves, 2)
		if err != nil {
			return fmt.Errorf("%s: %w", service.Name, err)
		}
		n := score.Total()
		fmt.Printf("| %s | %d | %s | %s | %s | %d |\n", service.Name, n, share(score.Right, n), share(score.Unknown, n), share(score.Wrong, n), score.Outweighed)
		for _, miss := range score.Misses[:min(*misses, len(score.Misses))] {
			fmt.Printf("%s: %s", miss.Fault, harness.Describe(miss.Span))
		}
		confidences = append(confidences, score.Confidences...)
	}

	fmt.Println("\n| causal.confidence | Verdicts | Right |\n|---|--:|--:|")
	for _, band := range [][2]float64{{0.5, 0.69}, {0.7, 0.89}, {0.9, 1}} {
		var n, right int
		for _, c := range confidences {
			if c.Claimed >= band[0] && c.Claimed <= band[1] {
				if n++; c.Right {
					right++
				}
			}
		}
		fmt.Printf("| %.2f to %.2f | %d | %s |\n", band[0], band[1], n, share(right, n))
	}
	return nil
}

func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}
