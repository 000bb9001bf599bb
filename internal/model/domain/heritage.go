package domain

import (
	"maps"
	"strings"
)

// heritage is what a span hands down. Spans that add nothing share their parent's,
// so its maps are copied before they are changed.
type heritage struct {
	// values holds the nearest value of each key that a template reads.
	values map[string]string
	// event is the nearest one.
	event *Event
	// triggers holds the nearest event of each rule that can trigger another.
	triggers map[*rule]*Event
}

var nothing = &heritage{}

// withValues adds a span's own values, and those that m captures from it.
func (h *heritage) withValues(keys []string, s *Span, m match) *heritage {
	own := h
	take := func(key, value string) {
		if value = fit(value, maxValue); value == "" || own.values[key] == value {
			return
		}
		if own == h {
			own = &heritage{make(map[string]string, len(h.values)+1), h.event, h.triggers}
			maps.Copy(own.values, h.values)
		}
		// A captured part would keep the whole of a long name alive.
		own.values[key] = strings.Clone(value)
	}
	for _, key := range keys {
		take(key, s.Attribute(key))
	}
	m.captures(s, take)
	return own
}

func (h *heritage) withEvent(r *rule, e *Event) *heritage {
	own := &heritage{h.values, e, h.triggers}
	if r.isTrigger {
		own.triggers = make(map[*rule]*Event, len(h.triggers)+1)
		maps.Copy(own.triggers, h.triggers)
		own.triggers[r] = e.alone()
	}
	return own
}

// alone drops the trigger, so that a run of events that each set off the next is
// not kept alive by its last.
func (e *Event) alone() *Event {
	return &Event{Name: e.Name, ID: e.ID, Description: e.phrase, phrase: e.phrase}
}

// size errs high: it counts what is shared each time.
func (h *heritage) size() int {
	const perHeritage, perMap, perEntry, perEvent = 200, 320, 64, 96
	bytes := perHeritage + 2*perMap
	for _, value := range h.values {
		bytes += perEntry + len(value)
	}
	for e := h.event; e != nil; e = e.Trigger {
		bytes += perEvent + len(e.ID) + len(e.Description) + len(e.phrase)
	}
	for _, e := range h.triggers {
		bytes += perEntry + perEvent + len(e.ID) + len(e.phrase)
	}
	return bytes
}
