package rows

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/proto"

	"github.com/underspan/underspan/internal/model/attr"
)

func oneSpan() (ptrace.Traces, ptrace.Span) {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	span.SetStartTimestamp(1)
	span.SetEndTimestamp(2)
	return traces, span
}

func TestAnApplicationsAttributesCannotCrowdOutTheVerdict(t *testing.T) {
	traces, span := oneSpan()
	for n := range 1000 {
		span.Attributes().PutStr(strings.Repeat("k", n+1), strings.Repeat("v", 1<<13))
	}
	deep := span.Attributes().PutEmptyMap("kernel.deep")
	for range 1000 {
		deep = deep.PutEmptyMap("k")
	}
	span.Attributes().PutStr(attr.RootCause, "sleep")
	s := FromTraces(traces).Spans[0]
	assert.Equal(t, "sleep", s.Verdict.RootCause)
	assert.Contains(t, s.Attributes.Fields, ellipsis)
	assert.Less(t, proto.Size(s), maxBytes+3*maxText)
}

func TestWhatCannotBeARowIsCounted(t *testing.T) {
	traces, span := oneSpan()
	span.SetEndTimestamp(0)
	traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().AppendEmpty()
	assert.Equal(t, map[string]int{BadTime: 1, NoID: 1}, FromTraces(traces).Refused)

	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for version := range int64(3) {
		records.AppendEmpty().Attributes().PutInt(attr.Event, version)
	}
	assert.Equal(t, map[string]int{NoEvent: 1, BadTime: 1, Newer: 1}, FromLogs(logs).Refused)
}

func TestSiftFindsTheBadRowsOrGivesUp(t *testing.T) {
	bad, list := errors.New("bad"), make([]int, 10_000)
	for n := range list {
		list[n] = n
	}
	for every, refused := range map[int]int{100: 100, 1: 10_000} {
		var b Batch
		written, tries := 0, 0
		require.NoError(t, Sift(t.Context(), &b, list, func(err error) bool { return errors.Is(err, bad) }, func(part []int) error {
			tries++
			if slices.ContainsFunc(part, func(n int) bool { return n%every == 0 }) {
				return bad
			}
			written += len(part)
			return nil
		}))
		assert.Equal(t, []int{refused, len(list) - refused}, []int{b.Refused[Rejected], written})
		assert.LessOrEqual(t, tries, maxTries+1)
	}
	assert.ErrorIs(t, Sift(t.Context(), &Batch{}, list, func(error) bool { return false }, func([]int) error { return bad }), bad)
}

func FuzzFromTraces(f *testing.F) {
	traces, span := oneSpan()
	span.Attributes().PutEmptySlice(attr.Chain).AppendEmpty().SetStr("sleep")
	span.Attributes().PutStr(attr.RootCause, "sleep")
	seed, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(data); err == nil {
			for _, s := range FromTraces(traces).Spans {
				_, err := proto.Marshal(s)
				require.NoError(t, err)
			}
		}
	})
}

func TestARowIsTheSameWhateverRowCameBefore(t *testing.T) {
	values := []any{"1", "1", 1, 1.0, true, true, false, 0, math.Copysign(0, -1), 1 << 53, 1<<53 + 1, "\xff", "\uFFFD", nil, strings.Repeat("x", maxText+1), strings.Repeat("x", maxText) + ellipsis}
	shared := recent{}
	for _, value := range values {
		attributes := pcommon.NewMap()
		for n := range 20 { // long ones pass the allowance
			require.NoError(t, attributes.PutEmpty(strconv.Itoa(n)).FromRaw(value))
		}
		for range 2 {
			assert.Equal(t, recent{}.structOf(attributes).AsMap(), shared.structOf(attributes).AsMap())
		}
	}
}
