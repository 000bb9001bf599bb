package liveprobe

import (
	"regexp"
	"strings"
)

const mask = "[redacted]"

// secrets are masked in every string. If a pattern has a group, only the group is masked.
var secrets = redactor{
	regexp.MustCompile(`(?is)(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|authorization|cookie|session)[\w-]*["']?\s*[=:]\s*(.+)`),
	regexp.MustCompile(`(?is)\b(?:bearer|basic|identified by|password)\s+(.+)`),
	regexp.MustCompile(`://([^/\s]*:[^/\s]*)(?:@|…$)`),
	regexp.MustCompile(`[\w.+-]+@[\w-]+\.[\w.-]+`),
	regexp.MustCompile(`\d(?:[ -]?\d){8,}`),          // a card, an account, a telephone
	regexp.MustCompile(`eyJ[\w.-]{8,}|[\w+=-]{32,}`), // a JSON web token, a key
}

// redactor holds the user's own patterns.
type redactor []*regexp.Regexp

func newRedactor(patterns []string) (r redactor) {
	for _, pattern := range patterns {
		r = append(r, regexp.MustCompile(pattern))
	}
	return r
}

func (r redactor) text(text string) string   { return redact(text, r, secrets) }
func (r redactor) number(text string) string { return redact(text, r, nil) }

// redact matches every pattern against the original, so that no mask hides a secret's
// beginning from another pattern.
func redact(text string, own, builtIn redactor) string {
	hidden := make([]bool, len(text))
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	for _, pattern := range own {
		for _, m := range pattern.FindAllStringIndex(text, -1) {
			hide(m[0], m[1])
		}
	}
	for _, pattern := range builtIn {
		for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
			hide(m[len(m)-2], m[len(m)-1])
		}
	}
	var shown strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString(mask)
		}
	}
	return shown.String()
}
