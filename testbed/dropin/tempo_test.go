package dropin

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Tempo's documented defaults, and what docs/tempo.md promises.
const (
	maxAttributeBytes = 2048
	maxBytesPerTrace  = 5_000_000
	bulkiestPerTrace  = 200
)

// It takes the spans as protobuf, since JSON would mend invalid UTF-8 on the way.
func TestSpansFitTemposLimits(t *testing.T) {
	harness.Need(t, harness.Python())
	var mu sync.Mutex
	var spans []explained.Span
	backEnd := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		if assert.NoError(t, err) {
			mu.Lock()
			defer mu.Unlock()
			for span := range explained.Spans(traces) {
				spans = append(spans, span)
			}
		}
	}))
	defer backEnd.Close()
	config := "yaml:exporters: {otlp_http: {endpoint: '" + backEnd.URL + "', compression: none}}"
	harness.Run(t, nil, "--config", config, "--", harness.Python(), "testdata/bulky.py", t.TempDir())

	mu.Lock()
	defer mu.Unlock()
	size, longest, named := map[pcommon.TraceID]int{}, 0, 0
	fits := func(key, text string) {
		longest = max(longest, len(text))
		assert.LessOrEqual(t, len(text), maxAttributeBytes, key)
		assert.True(t, utf8.ValidString(text), "%s: %q", key, text)
	}
	for _, span := range spans {
		assert.False(t, span.TraceID().IsEmpty() || span.SpanID().IsEmpty())
		assert.LessOrEqual(t, span.StartTimestamp(), span.EndTimestamp())
		fits("name", span.Name())
		for key, value := range span.Attributes().All() {
			fits(key, key)
			fits(key, value.AsString())
			for _, item := range span.List(key) {
				fits(key, item)
			}
		}
		size[span.TraceID()] += new(ptrace.ProtoMarshaler).SpanSize(span.Span)
		if span.IsKernel && strings.Contains(span.Text(attr.Resource), "dddd") {
			named++
		}
	}
	require.Len(t, size, 3)
	assert.Positive(t, named, "the long names must have reached the spans")
	for _, bytes := range size {
		assert.Less(t, bytes, maxBytesPerTrace/bulkiestPerTrace)
	}
	t.Logf("%d spans; the longest attribute has %d bytes; bytes to a span with its kernel spans: %v", len(spans), longest, size)
}
