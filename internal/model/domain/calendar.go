package domain

import (
	"cmp"
	"strings"
	"time"
)

const maxExceptions = 1024

func compileWindow(name string, spec WindowSpec, f configErrors) *window {
	w := &window{name: name, except: map[int64]bool{}}
	var err error
	// "Local" is refused: it would give each node a different window.
	if w.zone, err = time.LoadLocation(spec.TimeZone); err != nil || spec.TimeZone == "" || spec.TimeZone == "Local" {
		f.add("time_zone", "must be an IANA zone such as Europe/London or UTC, not %q", spec.TimeZone)
	}
	for i := range w.days {
		w.days[i] = len(spec.Days) == 0
	}
	for _, text := range spec.Days {
		if !markDays(&w.days, text) {
			f.add("days", "must list days or ranges, such as sat or mon-fri, not %q", text)
		}
	}
	if f.within("except", len(spec.Except), maxExceptions) {
		for _, value := range spec.Except {
			if date, ok := parseDate(value); ok {
				w.except[date.Unix()] = true
			} else {
				f.add("except", "must list dates such as 2031-12-25, not %v", value)
			}
		}
	}
	var ok bool
	w.open, ok = parseClock(spec.Open)
	if !ok || w.open == day {
		f.add("open", "must be a time from 00:00 to 23:59:59, not %q", spec.Open)
	}
	w.close, ok = parseClock(spec.Close)
	if !ok {
		f.add("close", "must be a time from 00:00 to 24:00, not %q", spec.Close)
	}
	if w.close <= w.open {
		w.close += day
	}
	// Without 'every', one cycle of 24 hours covers the day's opening, however short that is.
	w.every = cmp.Or(spec.Every, day)
	if w.every < time.Second || w.every > day {
		f.add("every", "must be from 1s to 24h, not %v", spec.Every)
	}
	w.length = cmp.Or(spec.Length, w.every)
	if spec.Length != 0 && (w.length < time.Millisecond || w.length > spec.Every) {
		f.add("length", "must be from 1ms to the value of 'every', not %v", spec.Length)
	}
	return w
}

// markDays sets the weekdays that text names: one day, or a range that may wrap around, such as
// fri-mon. It reports whether text was valid.
func markDays(days *[7]bool, text string) bool {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, last := parseWeekday(from), parseWeekday(to)
	if first < 0 || last < 0 {
		return false
	}
	for i := range (last-first+7)%7 + 1 {
		days[(first+i)%7] = true
	}
	return true
}

func parseWeekday(text string) int {
	text = strings.TrimSpace(text)
	for i := range 7 {
		if name := time.Weekday(i).String(); strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) {
			return i
		}
	}
	return -1
}

func parseClock(text string) (time.Duration, bool) {
	switch text {
	case "":
		return 0, true
	case "24:00", "24:00:00":
		return day, true
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(t.Truncate(day)), true
		}
	}
	return 0, false
}

func parseDate(value any) (time.Time, bool) {
	switch value := value.(type) {
	case string:
		// print-config writes an unquoted date as a time.
		date, err := time.Parse(time.DateOnly, strings.TrimSuffix(value, "T00:00:00Z"))
		return date, err == nil
	case time.Time:
		_, offset := value.Zone()
		return value, offset == 0 && value.Equal(value.Truncate(day))
	}
	return time.Time{}, false
}
