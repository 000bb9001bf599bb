package domain

// event makes a span's event, from the values and the events above it.
func (b *batch) event(r *rule, s *Span, h *heritage) *Event {
	e := r.event(h.values)
	if e.Trigger = b.trigger(r, e, s, h); e.Trigger != nil {
		e.Description = fit(e.phrase+", triggered by "+e.Trigger.phrase, maxValue)
	}
	return e
}

// trigger looks for each kind that the rule names: above the span, behind its
// links, and in its values, which are all there is while the parent is yet to come.
// Failing those, the event shares the trigger of the one that it is part of.
func (b *batch) trigger(r *rule, e *Event, s *Span, h *heritage) *Event {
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

// linked returns nil unless all links lead to one event: a span that serves many
// was not set off by the one that happens to be remembered.
func (b *batch) linked(kind *rule, s *Span) (found *Event) {
	for _, link := range s.Links() {
		e := b.heritageOf(link).triggers[kind]
		if e == nil || found != nil && found != e && (e.ID == "" || !found.is(e)) {
			return nil
		}
		found = e
	}
	return found
}

func (e *Event) is(other *Event) bool { return e.Name == other.Name && e.ID == other.ID }
