package domain

import (
	"time"
	_ "time/tzdata" // an image built from scratch has no zone files
)

const day = 24 * time.Hour

// window is a recurring period of the wall clock in a time zone. A "reading" of that clock, its
// date and time of day, is held as a time in UTC, where every day has 24 hours.
type window struct {
	name string
	zone *time.Location
	days [7]bool
	// except holds the closed dates, each as the Unix time of its reading at midnight.
	except map[int64]bool
	// open and close count from the midnight before the opening.
	open, close   time.Duration
	every, length time.Duration
}

// closing returns when the last opening at or before t ends.
func (w *window) closing(t time.Time) time.Time {
	year, month, today := t.In(w.zone).Date()
	// Tomorrow may have begun, if the clock was then set back across midnight. The
	// loop ends because some weekday is open and the exceptions are finite.
	for date := time.Date(year, month, today+1, 0, 0, 0, 0, time.UTC); ; date = date.Add(-day) {
		if w.days[date.Weekday()] && !w.except[date.Unix()] {
			if end, opened := w.closingOn(date, t); opened {
				return end.In(w.zone)
			}
		}
	}
}

func (w *window) closingOn(date, t time.Time) (end time.Time, opened bool) {
	first, last := w.instantOf(date.Add(w.open)), w.instantOf(date.Add(w.close))
	if first.After(t) || !first.Before(last) {
		return time.Time{}, false
	}
	// Cycles of up to an hour count elapsed time, so they go on through an hour that the clock
	// repeats.
	if w.every <= time.Hour {
		cycles := min(t.Sub(first), last.Sub(first)-1) / w.every
		return first.Add(min(cycles*w.every+w.length, last.Sub(first))), true
	}
	// Longer cycles keep their times of day when the clock changes.
	for at := w.open + (w.close-w.open-1)/w.every*w.every; at >= w.open; at -= w.every {
		if from := w.instantOf(date.Add(at)); !from.After(t) {
			end = w.instantOf(date.Add(min(at+w.length, w.close)))
			if from.Before(end) {
				return end, true
			}
		}
	}
	return time.Time{}, false
}

// instantOf returns the first instant at which the wall clock shows a reading or has jumped past
// it. time.Date does not say which side of a clock change it picks.
func (w *window) instantOf(reading time.Time) time.Time {
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(w.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offset(reading.Add(-day)), offset(reading.Add(day))
	for _, o := range []time.Duration{before, after} {
		if t := reading.Add(-o); offset(t) == o {
			return t
		}
	}
	jump, _ := reading.Add(-before).In(w.zone).ZoneBounds()
	return jump
}

// due returns when a span had to end. A span that began before an opening and ended inside it is in
// time. Any other span that began outside the window belongs to the previous opening.
func (w *window) due(start, end time.Time) time.Time {
	due := w.closing(start)
	if !start.Before(due) {
		if next := w.closing(end); end.Before(next) {
			return next
		}
	}
	return due
}
