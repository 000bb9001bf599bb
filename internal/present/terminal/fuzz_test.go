package terminal

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/explained"
)

func FuzzReadAndShow(f *testing.F) {
	const line = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"café","endTimeUnixNano":"9000001","startTimeUnixNano":"1",` +
		`"attributes":[{"key":"kernel.time.user_ms","value":{"doubleValue":9}},{"key":"causal.root_cause","value":{"stringValue":"sleep"}}]}]}]}]}`
	f.Add(line + "\n" + line)
	f.Add("\xff\xfe{\x00}\x00")
	f.Add(strings.Replace(line, "café", `\u001b[2J`, 1))
	f.Add(strings.Replace(line, `{"doubleValue":9}`, `{"arrayValue":{"values":[{"doubleValue":"NaN"}]}}`, 1))
	f.Fuzz(func(t *testing.T, file string) {
		var spans []explained.Span
		err := explained.Read(strings.NewReader(file), func(traces ptrace.Traces) {
			for span := range explained.Spans(traces) {
				spans = append(spans, span)
			}
		}, nil)
		var text, object bytes.Buffer
		if err != nil {
			require.Regexp(t, `^line [1-9]`, err.Error())
			text.WriteString(err.Error())
		}
		NewText(&text).Trace(pcommon.TraceID{1}, spans)
		require.NotRegexp(t, `[\x00-\x09\x0b-\x1f\x7f-\x9f]`, text.String())
		require.NoError(t, WriteJSON(&object, pcommon.TraceID{1}, spans))
		require.True(t, json.Valid(object.Bytes()))
	})
}
