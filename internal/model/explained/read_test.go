package explained

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"
)

const line = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"café","spanId":"00000000000000AB","startTimeUnixNano":"1","endTimeUnixNano":"9000001",` +
	`"attributes":[{"key":"kernel.time.user_ms","value":{"doubleValue":9}},{"key":"causal.root_cause","value":{"stringValue":"cpu.user"}}]}]}]}]}`

func TestRead(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	var indented bytes.Buffer
	require.NoError(t, json.Indent(&indented, []byte(line), "", "  "))
	const lf, crlf = line + "\n", line + "\r\n"
	for name, c := range map[string]struct {
		file  string
		spans int
		err   string
	}{
		"empty":                {"", 0, ""},
		"no last newline":      {lf + line, 2, ""},
		"BOM and CRLF":         {"\uFEFF" + crlf + crlf, 2, ""},
		"UTF-16 LE":            {utf16(unicode.LittleEndian, crlf+crlf), 2, ""},
		"UTF-16 BE":            {utf16(unicode.BigEndian, lf), 1, ""},
		"blank lines":          {"\n \n" + lf + "\t\r\n" + lf + "\n", 2, ""},
		"indented":             {indented.String() + "\n" + indented.String(), 2, ""},
		"other signals":        {`{"resourceMetrics":[{}]}` + "\n" + lf, 1, ""},
		"truncated":            {lf + "\n" + line[:50], 1, "line 3: " + ErrCutShort.Error()},
		"truncated UTF-16":     {utf16(unicode.LittleEndian, crlf+line[:50]), 1, "line 2: " + ErrCutShort.Error()},
		"truncated, then on":   {lf + line[:50] + "\n" + lf, 1, "line 2 is not JSON"},
		"corrupt":              {crlf + "\r\n\r\noops\r\n" + crlf, 1, "line 4 is not JSON"},
		"corrupt, far down":    {strings.Repeat(lf, 999) + "}\n" + lf, 999, "line 1000 is not JSON"},
		"corrupt in an indent": {lf + "{\n  \"resourceSpans\": [\n    oops\n  ]\n}\n", 1, "line 4 is not JSON"},
		"compressed":           {"\x28\xb5\x2f\xfd", 0, "no compression"},
		"an array":             {lf + "[]\n" + lf, 1, "line 2 is not an OTLP batch"},
		"a bad id":             {lf + strings.Replace(lf, "AB", "XY", 1), 1, "line 2 is not an OTLP batch"},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.file), iotest.OneByteReader(strings.NewReader(c.file))} {
			spans := 0
			err := Read(r, func(traces ptrace.Traces) {
				for span := range Spans(traces) {
					spans++
					assert.Equal(t, "café", span.Name(), name)
				}
			}, nil)
			assert.Equal(t, c.spans, spans, name)
			if c.err == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, c.err, name)
			}
		}
	}
}
