package domain

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Spec is a set of rules as the YAML gives them.
type Spec struct {
	// Events are tried in order, and the first that matches a span applies.
	Events  []EventSpec           `mapstructure:"events"`
	Windows map[string]WindowSpec `mapstructure:"windows"`
}

// EventSpec is the rule for one kind of event. A nil field is a key that was left out, which an
// override must tell apart from a key that was set to an empty value.
type EventSpec struct {
	Name     string `mapstructure:"name"`
	Disabled bool   `mapstructure:"disabled"`
	// Match holds alternatives: a span must match any one.
	Match []MatchSpec `mapstructure:"match,omitempty"`
	// ID and Description are templates.
	ID          *string `mapstructure:"id,omitempty"`
	Description *string `mapstructure:"description,omitempty"`
	// TriggeredBy names the events that can set this one off, the likeliest first.
	TriggeredBy []string `mapstructure:"triggered_by,omitempty"`
	// Deadline counts from the span's start. With 0 there is none.
	Deadline *time.Duration `mapstructure:"deadline,omitempty"`
	// Window is a key of Spec.Windows, or "".
	Window *string `mapstructure:"window,omitempty"`
}

// MatchSpec holds regular expressions, each of which must match a whole value.
type MatchSpec struct {
	Span       string            `mapstructure:"span"`
	Attributes map[string]string `mapstructure:"attributes"`
}

// WindowSpec is a time of day that recurs.
type WindowSpec struct {
	TimeZone string `mapstructure:"time_zone"`
	// Days are those on which it opens. With none, it opens daily.
	Days []string `mapstructure:"days"`
	// Open and Close are both midnight if left out.
	Open  string `mapstructure:"open"`
	Close string `mapstructure:"close"`
	// Every cuts the time from Open to Close into cycles of this length. With 0 there is one cycle.
	Every time.Duration `mapstructure:"every"`
	// Length is how long each cycle is open. With 0, it is open until the next cycle.
	Length time.Duration `mapstructure:"length"`
	// Except lists dates, which YAML reads as times unless they are quoted.
	Except []any `mapstructure:"except"`
}

// Over returns base with s laid over it. An event of the same name changes the
// keys that it sets and keeps its place; other events go first. A window of the
// same name is replaced whole.
func (s Spec) Over(base Spec) Spec {
	var added []EventSpec
	kept, changed := slices.Clone(base.Events), map[string]bool{}
	for _, e := range s.Events {
		at := slices.IndexFunc(kept, func(b EventSpec) bool { return b.Name == e.Name })
		// A name that s gives twice stays twice in the result, for Compile to refuse.
		if at < 0 || changed[e.Name] {
			added = append(added, e)
		} else {
			kept[at], changed[e.Name] = e.over(kept[at]), true
		}
	}
	windows := map[string]WindowSpec{}
	maps.Copy(windows, base.Windows)
	maps.Copy(windows, s.Windows)
	return Spec{append(added, kept...), windows}
}

func (e EventSpec) over(base EventSpec) EventSpec {
	if e.Match == nil {
		e.Match = base.Match
	}
	if e.TriggeredBy == nil {
		e.TriggeredBy = base.TriggeredBy
	}
	e.ID, e.Description = cmp.Or(e.ID, base.ID), cmp.Or(e.Description, base.Description)
	e.Deadline, e.Window = cmp.Or(e.Deadline, base.Deadline), cmp.Or(e.Window, base.Window)
	return e
}
