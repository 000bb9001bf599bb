package main

import (
	"fmt"
	"os"
	"time"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// frameworks measures the overhead on services whose one route calls an upstream and returns an order as JSON.
func frameworks() error {
	loads := []workload{
		{name: "Spring", framework: "spring", firstWarmUps: 300, burst: 100, bursts: 80},
		{name: "Django", framework: "django", protocol: "grpc", burst: 24, bursts: 80},
		{name: "Express", framework: "express", firstWarmUps: 120, burst: 56, bursts: 80},
	}
	for i := range loads {
		w := &loads[i]
		if _, err := os.Stat(harness.Path(".tools", w.framework)); err != nil {
			return fmt.Errorf("%w: run `make bench-frameworks`", err)
		}
		// A few slow requests show that the default explains this service, and is not cheap for want of that.
		w.slowEvery, w.slowFaults, w.slowLasts = 8, []string{"peer"}, 100*time.Millisecond
	}
	return compare(loads, []watcher{byDefault, cheapestPeer})
}
