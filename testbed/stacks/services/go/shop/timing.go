package shop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Timing is what one request's handler measured, by the name that Server-Timing gives it.
type Timing map[string]time.Duration

// Measure adds the time that step takes to name, whether or not it fails.
func (t Timing) Measure(name string, step func() error) error {
	began := time.Now()
	err := step()
	t[name] += time.Since(began)
	return err
}

// String is the value of the Server-Timing header.
func (t Timing) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s;dur=%.3f", name, t[name].Seconds()*1000))
	}
	return strings.Join(parts, ", ")
}
