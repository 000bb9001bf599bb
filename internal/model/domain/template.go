package domain

import (
	"errors"
	"fmt"
	"strings"
)

// template is text with {key} and {key|fallback} placeholders. A part in [brackets]
// is left out unless all its placeholders have values. A backslash makes the next
// character plain.
type template []section

type section struct {
	optional bool
	pieces   []piece
}

// piece is plain text, or else a placeholder.
type piece struct {
	text string
	keys []string
}

const maxTemplate = 1024

func parseTemplate(text string) (template, error) {
	if len(text) > maxTemplate {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(text), maxTemplate)
	}
	t := template{{}}
	for text != "" {
		last := &t[len(t)-1]
		at := strings.IndexAny(text, `{}[]\`)
		if at < 0 {
			at = len(text)
		}
		if at > 0 {
			last.pieces, text = append(last.pieces, piece{text: text[:at]}), text[at:]
			continue
		}
		mark, rest := text[0], text[1:]
		switch {
		case mark == '\\' && rest != "":
			last.pieces, rest = append(last.pieces, piece{text: rest[:1]}), rest[1:]
		case mark == '{':
			keys, after, err := parsePlaceholder(rest)
			if err != nil {
				return nil, err
			}
			last.pieces, rest = append(last.pieces, piece{keys: keys}), after
		case mark == '[' && !last.optional, mark == ']' && last.optional:
			t = append(t, section{optional: mark == '['})
		default:
			return nil, fmt.Errorf(`a %c is out of place; write \%[1]c for the character itself`, mark)
		}
		text = rest
	}
	if t[len(t)-1].optional {
		return nil, errors.New("a [ is never closed")
	}
	return t, nil
}

func parsePlaceholder(text string) (keys []string, rest string, err error) {
	inside, rest, closed := strings.Cut(text, "}")
	if !closed || strings.Contains(inside, "{") {
		return nil, "", errors.New("a { is never closed")
	}
	for key := range strings.SplitSeq(inside, "|") {
		key = strings.TrimSpace(key)
		if key == "" {
			return nil, "", fmt.Errorf("{%s} lacks an attribute's name", inside)
		}
		keys = append(keys, key)
	}
	return keys, rest, nil
}

func (t template) keys() (keys []string) {
	for _, s := range t {
		for _, p := range s.pieces {
			keys = append(keys, p.keys...)
		}
	}
	return keys
}

// render fills in a template. It writes "?" for a missing value outside brackets, and then complete
// is false.
func (t template) render(values map[string]string) (text string, complete bool) {
	var out []byte
	complete = true
	for _, s := range t {
		from, filled := len(out), true
		for _, p := range s.pieces {
			value := p.text
			for i := 0; value == "" && i < len(p.keys); i++ {
				value = values[p.keys[i]]
			}
			if value == "" {
				value, filled = "?", false
			}
			out = append(out, value...)
		}
		if !filled && s.optional {
			out = out[:from]
		}
		complete = complete && (filled || s.optional)
	}
	return shorten(string(out), maxValue), complete
}
