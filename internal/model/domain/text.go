package domain

import (
	"strings"
	"unicode/utf8"
)

// Jaeger's usual stores do not index a value of 256 bytes or more.
const maxValue = 255

const ellipsis = "..."

// fit returns valid UTF-8 of so many bytes at most. It cuts out the middle, since
// a sentence names its subject first and its root cause last. A shortened text
// does not keep the long one alive.
func fit(text string, most int) string {
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	if len(text) <= most {
		return text
	}
	head := (most - len(ellipsis)) / 2
	tail := len(text) - (most - len(ellipsis) - head)
	return strings.ToValidUTF8(text[:head], "") + ellipsis + strings.ToValidUTF8(text[tail:], "")
}
