package domain

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTemplates(t *testing.T) {
	values := map[string]string{"a": "007", "b.c": "{a} [%s]"}
	for _, c := range []struct {
		template, want string
		complete       bool
	}{
		{"", "", true},
		{"parcel {a}", "parcel 007", true},
		{"{ x | b.c }", "{a} [%s]", true},
		{"parcel {x}", "parcel ?", false},
		{"parcel[ {a} of {x}][ no. {a}]!", "parcel no. 007!", true},
		{`\[{a}\] \{\\\é`, `[007] {\é`, true},
	} {
		parsed, err := parseTemplate(c.template)
		require.NoError(t, err, c.template)
		got, complete := parsed.render(values)
		assert.Equal(t, c.want, got)
		assert.Equal(t, c.complete, complete, c.template)
	}
	for template, want := range map[string]string{
		"{a": "{ is never closed", "{a {b}": "{ is never closed", "[a": "[ is never closed", "{}": "lacks", "{a|}": "lacks",
		"a}": "} is out of place", "a]": "] is out of place", "[[a]]": "[ is out of place", `a\`: `\ is out of place`,
		strings.Repeat("a", maxTemplate+1): "the limit is 1024",
	} {
		_, err := parseTemplate(template)
		assert.ErrorContains(t, err, want, template)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(`a {b|c}[ d {e}] \[`, "value")
	f.Add("{a}{a}\xff", strings.Repeat("é", 100))
	escape := strings.NewReplacer(`\`, `\\`, "{", `\{`, "}", `\}`, "[", `\[`, "]", `\]`)
	f.Fuzz(func(t *testing.T, text, value string) {
		if parsed, err := parseTemplate(text); err == nil {
			values := map[string]string{}
			for _, key := range parsed.keys() {
				values[key] = value
			}
			got, complete := parsed.render(values)
			require.True(t, utf8.ValidString(got) && len(got) <= maxValue, got)
			require.True(t, complete || value == "")
		}
		if len(text) <= maxValue && utf8.ValidString(text) {
			parsed, err := parseTemplate(escape.Replace(text))
			require.NoError(t, err)
			got, _ := parsed.render(nil)
			require.Equal(t, text, got)
		}
	})
}
