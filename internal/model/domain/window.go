package domain

import (
	"time"
	_ "time/tzdata" // an image built from scratch has no zone files
)

const day = 24 * time.Hour

// window is a stretch of the wall clock that recurs. Its readings of that clock
// are held as times in UTC, where every day has 24 hours.
type window struct {
	name string
	zone *time.Location
	days [7]bool
	// except is keyed by the Unix time of the date's reading.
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
	first, last := w.reach(date.Add(w.open)), w.reach(date.Add(w.close))
	if first.After(t) || !first.Before(last) {
		return time.Time{}, false
	}
	// Short cycles go on through an hour that the clock repeats.
	if w.every <= time.Hour {
		cycles := min(t.Sub(first), last.Sub(first)-1) / w.every
		return first.Add(min(cycles*w.every+w.length, last.Sub(first))), true
	}
	// Long ones keep their times of day.
	for at := w.open + (w.close-w.open-1)/w.every*w.every; at >= w.open; at -= w.every {
		if from := w.reach(date.Add(at)); !from.After(t) {
			if end = w.reach(date.Add(min(at+w.length, w.close))); from.Before(end) {
				return end, true
			}
		}
	}
	return time.Time{}, false
}

// reach returns the first instant at which the wall clock shows a reading or has
// jumped past it. time.Date promises neither side of a change.
func (w *window) reach(reading time.Time) time.Time {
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

// due returns when a span had to end. One that began early and ended inside the
// window is in time; any other that began outside belongs to the last opening.
func (w *window) due(start, end time.Time) time.Time {
	due := w.closing(start)
	if !start.Before(due) {
		if next := w.closing(end); end.Before(next) {
			return next
		}
	}
	return due
}
