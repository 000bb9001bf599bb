package domain

import "time"

// unknown is the root cause of a miss that has none.
const unknown = "unknown"

// MissKind says what an event was late for.
type MissKind string

// The kinds of miss.
const (
	MissedDeadline MissKind = "deadline"
	MissedWindow   MissKind = "window"
	// LateStart is the miss of a span that began after its window had closed.
	LateStart MissKind = "late_start"
)

// Timing compares an event with its deadline and its window.
type Timing struct {
	Deadline time.Duration
	Window   string
	// Judged is false if there was nothing to miss, or the span's times are invalid.
	Judged bool
	// Close is the end of the opening that the span belongs to, in the window's zone.
	Close time.Time
	// Miss is zero for an event that was in time.
	Miss Miss
}

// Miss is how an event was late. If it missed both its deadline and its window, Miss describes the
// one that was due first.
type Miss struct {
	Kind      MissKind
	By        time.Duration
	RootCause string
	// Explained says that the event would have been in time without the root cause.
	Explained bool
}

func (r *rule) judge(s *Span, v Verdict) Timing {
	t := Timing{Deadline: r.deadline, Judged: s.timed() && (r.deadline > 0 || r.window != nil)}
	if r.window != nil {
		t.Window = r.window.name
	}
	if !t.Judged {
		return t
	}
	consider := func(kind MissKind, due time.Time) {
		if by := s.End.Sub(due); by > t.Miss.By {
			t.Miss = Miss{Kind: kind, By: by, RootCause: unknown}
		}
	}
	if r.deadline > 0 {
		consider(MissedDeadline, s.Start.Add(r.deadline))
	}
	if r.window != nil {
		t.Close = r.window.due(s.Start, s.End)
		if !s.Start.Before(t.Close) {
			// Whatever made the span late happened before it began, so its verdict is not the
			// cause.
			t.Miss = Miss{Kind: LateStart, By: s.End.Sub(t.Close), RootCause: unknown}
			return t
		}
		consider(MissedWindow, t.Close)
	}
	if t.Miss.Kind != "" && v.named() {
		t.Miss.RootCause, t.Miss.Explained = shorten(v.RootCause, maxValue), v.Impact >= t.Miss.By
	}
	return t
}

func (v Verdict) named() bool { return v.RootCause != "" && v.RootCause != unknown }
