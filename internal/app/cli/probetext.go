package cli

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/internal/present/terminal"
)

func showProbe(text *terminal.Text, r liveprobe.Result) {
	what := map[liveprobe.Measure]string{liveprobe.Calls: "calls", liveprobe.Pairs: "pairs", liveprobe.Gaps: "gaps between a thread's hits"}[r.Measures]
	text.Line("%d %s in %s", r.Count, what, r.Elapsed.Round(time.Millisecond))
	if r.Count > 0 {
		text.Line("  p50 %s   p90 %s   p99 %s   p99.9 %s   p99.99 %s   max %s",
			nanoseconds(r.P50), nanoseconds(r.P90), nanoseconds(r.P99), nanoseconds(r.P999), nanoseconds(r.P9999), nanoseconds(r.Max))
		showOctaves(text, r.Buckets)
	}
	if len(r.Slowest) > 0 {
		text.Line("The slowest, and their arguments:")
	}
	for _, call := range r.Slowest {
		text.Line("  %9s  %s", nanoseconds(call.Duration), terminal.Plain(strings.Join(call.Arguments, ", ")))
	}
	if r.Unmatched+r.Unfinished+r.Lost > 0 {
		text.Line("Not timed: %d not seen to begin, %d not seen to end, %d lost.", r.Unmatched, r.Unfinished, r.Lost)
	}
	for _, note := range r.Notes {
		text.Line("Note: %s.", terminal.Plain(note))
	}
	text.Line("Detached: %s. Estimated cost: %.2f%% of a CPU.", r.Why, 100*r.Cost)
}

func showOctaves(text *terminal.Text, buckets []liveprobe.Bucket) {
	const width = 40
	var octaves [64]uint64
	for _, b := range buckets {
		octaves[bits.Len64(b.From)] += b.Count
	}
	tallest := slices.Max(octaves[:])
	for i := bits.Len64(buckets[0].From); i <= bits.Len64(buckets[len(buckets)-1].From); i++ {
		bar := strings.Repeat("█", int((octaves[i]*width+tallest-1)/tallest))
		text.Line("%s", strings.TrimRight(fmt.Sprintf("  %9s to %-9s %9d %s", nanoseconds(1<<i>>1), nanoseconds(1<<i), octaves[i], bar), " "))
	}
}

func nanoseconds(ns uint64) string { return units.Compact(time.Duration(ns)) }
