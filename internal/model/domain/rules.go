package domain

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	maxEvents       = 256
	maxWindows      = 256
	maxAlternatives = 16
	maxTriggers     = 16
	maxKeys         = 128
)

// Rules are a compiled Spec. They never change.
type Rules struct {
	events []*rule
	// keys lists the attributes and captures that the templates read.
	keys []string
}

type rule struct {
	name            string
	matches         []match
	id, description template
	triggers        []*rule
	isTrigger       bool
	deadline        time.Duration
	window          *window
}

// Compile checks and compiles a Spec. Its error reports every key that is wrong. It gives an
// event's keys by the event's name, as in 'events[order].deadline', since presets shift the
// indexes.
func Compile(spec Spec) (*Rules, error) {
	var errs []error
	f := configErrors{list: &errs}
	if !f.within("events", len(spec.Events), maxEvents) || !f.within("windows", len(spec.Windows), maxWindows) {
		return nil, errors.Join(errs...)
	}
	windows := map[string]*window{}
	for _, name := range slices.Sorted(maps.Keys(spec.Windows)) {
		f.checkName("windows", name)
		windows[name] = compileWindow(name, spec.Windows[name], f.under("windows."+name))
	}
	named := map[string]*rule{}
	for _, e := range spec.Events {
		f.checkName("events", e.Name)
		if named[e.Name] != nil {
			f.add("events", "has the name %q twice", e.Name)
		}
		named[e.Name] = &rule{name: e.Name}
	}
	rules := &Rules{}
	for _, e := range spec.Events {
		r := named[e.Name]
		r.compile(e, named, windows, f.under(fmt.Sprintf("events[%s]", e.Name)))
		if !e.Disabled {
			rules.events = append(rules.events, r)
			rules.keys = slices.Concat(rules.keys, r.id.keys(), r.description.keys())
		}
	}
	for _, r := range rules.events {
		r.triggers = slices.DeleteFunc(r.triggers, func(t *rule) bool { return !slices.Contains(rules.events, t) })
	}
	slices.Sort(rules.keys)
	rules.keys = slices.Compact(rules.keys)
	if len(rules.keys) > maxKeys {
		f.add("events", "read %d attributes in their templates, and the limit is %d", len(rules.keys), maxKeys)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return rules, nil
}

func (r *rule) compile(e EventSpec, events map[string]*rule, windows map[string]*window, f configErrors) {
	if len(e.Match) == 0 {
		f.add("match", "must be set, unless a preset has an event of this name")
	}
	if f.within("match", len(e.Match), maxAlternatives) {
		for i, m := range e.Match {
			r.matches = append(r.matches, compileMatch(m, f.under(fmt.Sprintf("match[%d]", i))))
		}
	}
	parse := func(key string, text *string) template {
		t, err := parseTemplate(valueOf(text))
		if err != nil {
			f.add(key, "is not a template: %v", err)
		}
		return t
	}
	r.id, r.description = parse("id", e.ID), parse("description", e.Description)
	if f.within("triggered_by", len(e.TriggeredBy), maxTriggers) {
		for _, name := range e.TriggeredBy {
			if trigger := events[name]; trigger == nil {
				f.add("triggered_by", "must name events (%s), not %q", names(events), name)
			} else {
				r.triggers, trigger.isTrigger = append(r.triggers, trigger), true
			}
		}
	}
	// A bare number is read as nanoseconds, which nobody means.
	r.deadline = valueOf(e.Deadline)
	if r.deadline != 0 && r.deadline < 10*time.Microsecond {
		f.add("deadline", "must be 0, or 10us or more with a unit, such as 250ms, not %v", r.deadline)
	}
	if name := valueOf(e.Window); name != "" {
		r.window = windows[name]
		if r.window == nil {
			f.add("window", "must be one of 'windows' (%s), not %q", names(windows), name)
		}
	}
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func names[T any](m map[string]T) string {
	if len(m) == 0 {
		return "there are none"
	}
	return strings.Join(slices.Sorted(maps.Keys(m)), ", ")
}

type candidate struct {
	rule  *rule
	match match
}

// candidates lists, in order of priority, the rules and matches that a span's name allows.
func (r *Rules) candidates(name string) (list []candidate) {
	for _, event := range r.events {
		for _, m := range event.matches {
			if m.fitsName(name) {
				list = append(list, candidate{event, m})
			}
		}
	}
	return list
}

// event renders the rule's templates into an Event, which has no trigger yet.
func (r *rule) event(values map[string]string) *Event {
	e := &Event{Name: r.name}
	if id, complete := r.id.render(values); complete {
		e.ID = id
	}
	e.phrase, _ = r.description.render(values)
	if e.phrase == "" {
		e.phrase = shorten(strings.TrimSpace(r.name+" "+e.ID), maxValue)
	}
	e.Description = e.phrase
	return e
}
