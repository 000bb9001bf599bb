package source

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/storage/store"
)

// Format writes Unix nanoseconds as ParseTime reads them, to the second.
func Format(at int64) string { return time.Unix(0, at).UTC().Format("2006-01-02 15:04:05Z") }

// ParseTime reads a time with its zone, or how long before now it was. It returns Unix nanoseconds.
func ParseTime(text string, now time.Time) (int64, error) {
	text = strings.TrimSpace(text)
	at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	if err != nil {
		at, err = time.Parse("2006-01-02T15:04Z07:00", strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	}
	if ago, notOne := time.ParseDuration(text); notOne == nil && ago >= 0 {
		at, err = now.Add(-ago), nil
	}
	if err != nil {
		return 0, fmt.Errorf("%.60q is no time: give one with its zone, such as 2026-03-01T14:05:00Z, or how long ago it was, such as 90m", text)
	} else if at.Before(time.Unix(0, 0)) || at.After(time.Unix(0, math.MaxInt64)) {
		return 0, fmt.Errorf("%.60q is not between 1970 and 2262", text)
	}
	return at.UnixNano(), nil
}

// ParseWindow reads FROM..TO. Either end may be left out.
func ParseWindow(text string, now time.Time) (store.Window, error) {
	from, to, ok := strings.Cut(text, "..")
	if !ok {
		return store.Window{}, fmt.Errorf("%.60q is no window: give FROM..TO, such as 2h..1h or 2026-03-01T14:00Z..2026-03-01T15:00Z", text)
	}
	return Between(from, to, now)
}

// Between reads the ends of a window. An empty end leaves the window open on that side.
func Between(from, to string, now time.Time) (w store.Window, err error) {
	w = store.Always
	if strings.TrimSpace(from) != "" {
		w.From, err = ParseTime(from, now)
	}
	if err == nil && strings.TrimSpace(to) != "" {
		w.To, err = ParseTime(to, now)
	}
	if err == nil && w.From >= w.To {
		err = fmt.Errorf("it begins at %s, which is not before its end at %s", Format(w.From), Format(w.To))
	}
	return w, err
}
