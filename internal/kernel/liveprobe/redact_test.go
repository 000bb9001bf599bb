package liveprobe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRedaction(t *testing.T) {
	r := newRedactor([]string{`acct-\d+`, "password"})
	for text, want := range map[string]string{
		"/var/log/app.log":                         "/var/log/app.log",
		"SELECT 1 FROM t WHERE id = 42":            "SELECT 1 FROM t WHERE id = 42",
		"Authorization: Basic YTpi":                "Authorization: [redacted]",
		`{"api_key": "abc"}`:                       `{"api_key": [redacted]`,
		"password=a b":                             "[redacted]=[redacted]",
		"postgres://ann:pw@db/x":                   "postgres://[redacted]@db/x",
		"to ann@example.com":                       "to [redacted]",
		"4111-1111-1111-1111 for acct-7":           "[redacted] for [redacted]",
		"0123456789abcdef0123456789abcdef is mine": "[redacted] is mine",
	} {
		assert.Equal(t, want, r.text(text))
	}
	assert.Equal(t, "1234567890123", r.number("1234567890123"), "only the user's patterns apply to numbers")
}
