package domain

import (
	"maps"
	"regexp"
	"slices"
)

const (
	maxConditions = 16
	maxPattern    = 1024
)

// match is a set of conditions that must all hold.
type match []condition

type condition struct {
	key     string // of an attribute, or "" for the span's name
	pattern *regexp.Regexp
}

func compileMatch(spec MatchSpec, f configErrors) (m match) {
	add := func(yamlKey, key, pattern string) {
		if pattern == "" || len(pattern) > maxPattern {
			f.add(yamlKey, "must be a regular expression of 1 to %d bytes; .+ matches any value", maxPattern)
			return
		}
		// Compiled alone first, so that the error quotes only what the user wrote.
		compiled, err := regexp.Compile(pattern)
		if err == nil {
			compiled, err = regexp.Compile(`^(?s:` + pattern + `)$`)
		}
		if err != nil {
			f.add(yamlKey, "is not a regular expression: %v", err)
			return
		}
		m = append(m, condition{key, compiled})
	}
	if spec.Span != "" {
		add("span", "", spec.Span)
	} else if len(spec.Attributes) == 0 {
		f.add("span", "or 'attributes' must be set")
	}
	if f.within("attributes", len(spec.Attributes), maxConditions) {
		for _, key := range slices.Sorted(maps.Keys(spec.Attributes)) {
			if key == "" {
				f.add("attributes", "has an empty key")
			}
			add("attributes."+key, key, spec.Attributes[key])
		}
	}
	return m
}

func (c condition) subject(s *Span) string {
	if c.key == "" {
		return s.Name
	}
	return s.Attribute(c.key)
}

func (c condition) accepts(text string) bool { return text != "" && c.pattern.MatchString(text) }

func (m match) fitsName(name string) bool {
	return !slices.ContainsFunc(m, func(c condition) bool { return c.key == "" && !c.accepts(name) })
}

func (m match) fitsAttributes(s *Span) bool {
	return !slices.ContainsFunc(m, func(c condition) bool { return c.key != "" && !c.accepts(s.Attribute(c.key)) })
}

// captures calls take for each named group in m's patterns, with what it captured from a span that
// matches m.
func (m match) captures(s *Span, take func(name, value string)) {
	for _, c := range m {
		names := c.pattern.SubexpNames()
		if !slices.ContainsFunc(names, func(name string) bool { return name != "" }) {
			continue
		}
		for i, value := range c.pattern.FindStringSubmatch(c.subject(s)) {
			if names[i] != "" {
				take(names[i], value)
			}
		}
	}
}
