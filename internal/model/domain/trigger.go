package domain

// event makes a span's event, from the values and the events that the span inherits.
func (b *batch) event(r *rule, s *Span, h *spanContext) *Event {
	e := r.event(h.values)
	e.Trigger = b.trigger(r, e, s, h)
	if e.Trigger != nil {
		e.Description = shorten(e.phrase+", triggered by "+e.Trigger.phrase, maxValue)
	}
	return e
}

// trigger finds the event that set e off. For each kind of trigger that the rule names, it looks
// among the span's ancestors, then behind its links, then in its own values, which are all there is
// while the parent has not arrived. Failing those, e shares the trigger of the event that it is
// part of.
func (b *batch) trigger(r *rule, e *Event, s *Span, h *spanContext) *Event {
	other := func(t *Event) bool { return t != nil && !t.is(e) }
	for _, kind := range r.triggers {
		if above := h.triggers[kind]; other(above) {
			return above
		}
		if linked := b.linked(kind, s); other(linked) {
			return linked
		}
		if named := kind.event(h.values); named.ID != "" && other(named) {
			return named
		}
	}
	if h.event != nil && other(h.event.Trigger) {
		return h.event.Trigger
	}
	return nil
}

// linked returns the event of a kind that all of a span's links lead to, or else nil. A span that
// serves many events was not set off by the one that happens to be cached.
func (b *batch) linked(kind *rule, s *Span) (found *Event) {
	for _, link := range s.Links() {
		e := b.contextOf(link).triggers[kind]
		if e == nil || found != nil && found != e && (e.ID == "" || !found.is(e)) {
			return nil
		}
		found = e
	}
	return found
}

func (e *Event) is(other *Event) bool { return e.Name == other.Name && e.ID == other.ID }
