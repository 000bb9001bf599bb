package domain

import (
	"strings"
	"unicode/utf8"
)

// maxValue bounds an attribute's bytes: Jaeger's usual stores do not index a value of 256 or more.
const maxValue = 255

const ellipsis = "..."

// shorten returns text as valid UTF-8 of at most maxBytes. It cuts out the middle, since a sentence
// names its subject first and its root cause last. The result does not keep the long text alive.
func shorten(text string, maxBytes int) string {
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	if len(text) <= maxBytes {
		return text
	}
	head := (maxBytes - len(ellipsis)) / 2
	tail := len(text) - (maxBytes - len(ellipsis) - head)
	return strings.ToValidUTF8(text[:head], "") + ellipsis + strings.ToValidUTF8(text[tail:], "")
}
