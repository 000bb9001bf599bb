package domain

import (
	"maps"
	"strings"
)

// spanContext is what a span's descendants inherit from it. A span that adds nothing shares its
// parent's context, so the maps are copied before they are changed.
type spanContext struct {
	// values holds, for each key that a template reads, the value from the nearest span that has
	// one.
	values map[string]string
	// event is that of the nearest span that is an event.
	event *Event
	// triggers holds the nearest event of each rule that can trigger another.
	triggers map[*rule]*Event
}

var emptyContext = &spanContext{}

// withValues returns h plus a span's own values, and those that m captures from the span.
func (h *spanContext) withValues(keys []string, s *Span, m match) *spanContext {
	own := h
	take := func(key, value string) {
		value = shorten(value, maxValue)
		if value == "" || own.values[key] == value {
			return
		}
		if own == h {
			own = &spanContext{make(map[string]string, len(h.values)+1), h.event, h.triggers}
			maps.Copy(own.values, h.values)
		}
		// Clone, or a captured substring would keep the whole of a long name alive.
		own.values[key] = strings.Clone(value)
	}
	for _, key := range keys {
		take(key, s.Attribute(key))
	}
	m.captures(s, take)
	return own
}

func (h *spanContext) withEvent(r *rule, e *Event) *spanContext {
	own := &spanContext{h.values, e, h.triggers}
	if r.isTrigger {
		own.triggers = make(map[*rule]*Event, len(h.triggers)+1)
		maps.Copy(own.triggers, h.triggers)
		own.triggers[r] = e.withoutTrigger()
	}
	return own
}

// withoutTrigger copies an event without its trigger, so that the last of a chain of triggered
// events does not keep the whole chain alive.
func (e *Event) withoutTrigger() *Event {
	return &Event{Name: e.Name, ID: e.ID, Description: e.phrase, phrase: e.phrase}
}

// size estimates the context's bytes. It errs high, by counting shared parts for every context.
func (h *spanContext) size() int {
	const perContext, perMap, perEntry, perEvent = 200, 320, 64, 96
	bytes := perContext + 2*perMap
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
