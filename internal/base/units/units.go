// Package units writes durations and counts for people.
//
// [Readable], [FixedMs] and [Compact] are for reports and terminals. [SummaryMs] and [Overrun]
// go into span attributes, which users store and search, so their output must not change.
package units

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Milliseconds converts a duration to the unit of every time in a span's attributes.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Readable writes milliseconds, which may be negative, in the unit and precision that suit
// their size: "0.25 ms", "451 ms", "1.50 s", "12 min".
func Readable(ms float64) string {
	switch size := math.Abs(ms); {
	case size < 0.005:
		return "0 ms"
	case size < 1:
		return fmt.Sprintf("%.2f ms", ms)
	case size < 100:
		return FixedMs(ms)
	case size < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	case size < 10_000:
		return fmt.Sprintf("%.2f s", ms/1000)
	case size < 600_000:
		return fmt.Sprintf("%.1f s", ms/1000)
	}
	return fmt.Sprintf("%.0f min", ms/60_000)
}

// FixedMs writes milliseconds with one decimal whatever their size, so that figures can be compared down a column: "1502.1 ms".
func FixedMs(ms float64) string { return fmt.Sprintf("%.1f ms", ms) }

// Compact writes a duration for a narrow column: with three digits under a minute ("4.08ms"), and with two units from then on ("2m05s").
func Compact(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Minute:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	}
	unit := time.Nanosecond
	for rest := d; rest >= 1000; rest /= 10 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// SummaryMs writes the milliseconds of a verdict's summary, without their unit: "2.5", "451".
func SummaryMs(d time.Duration) string {
	ms := Milliseconds(d)
	if ms < 10 {
		return strconv.FormatFloat(math.Round(ms*10)/10, 'f', -1, 64)
	}
	return strconv.FormatFloat(ms, 'f', 0, 64)
}

// Overrun writes a duration in a business event's summary: "0.01 ms", "451 ms", "1m30s".
// Under 10 ms it rounds up, so that no deadline is missed by "0 ms".
func Overrun(d time.Duration) string {
	switch ms := Milliseconds(d); {
	case ms < 10:
		return strconv.FormatFloat(math.Ceil(ms*100)/100, 'f', -1, 64) + " ms"
	case ms < 10_000:
		return SummaryMs(d) + " ms"
	}
	return d.Round(time.Second).String()
}

// Plural writes a count of things, given the singular of a regular noun: "1 span", "2,000 processes".
func Plural(n int, noun string) string { return english.Plural(n, noun, "") }
