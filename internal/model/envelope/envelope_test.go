package envelope

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func sample() timeline.Chunk {
	c := tt.New().Chunk(time.Second)
	c.Records, c.Lost, c.Last, c.Read = tt.Sample(), 3, true, c.Read+1
	return c
}

func spanOf(traces ptrace.Traces) ptrace.Span {
	return traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}

func TestRoundTrip(t *testing.T) {
	idle := tt.New().Chunk(0)
	idle.Records, idle.Probes, idle.Source.Host, idle.WallOffset = nil, nil, "", -time.Second
	for name, codec := range map[string]struct {
		ptrace.Marshaler
		ptrace.Unmarshaler
	}{
		"proto": {&ptrace.ProtoMarshaler{}, &ptrace.ProtoUnmarshaler{}},
		"JSON":  {&ptrace.JSONMarshaler{}, &ptrace.JSONUnmarshaler{}},
	} {
		for _, want := range []timeline.Chunk{sample(), idle} {
			data, err := codec.MarshalTraces(Wrap(want))
			require.NoError(t, err, name)
			traces, err := codec.UnmarshalTraces(data)
			require.NoError(t, err, name)
			require.True(t, Is(spanOf(traces)), name)
			got, err := Unwrap(spanOf(traces))
			require.NoError(t, err, name)
			assert.Equal(t, want, got, name)
		}
	}
}

func TestUnwrapRefuses(t *testing.T) {
	for want, change := range map[string]func(pcommon.Map){
		"has format 2, and this release reads format 1": func(a pcommon.Map) { a.Clear(); a.PutInt(keyVersion, 2) },
		"version is missing, or not of type Int":        func(a pcommon.Map) { a.PutStr(keyVersion, "1") },
		"sequence is out of range":                      func(a pcommon.Map) { a.PutInt(keySequence, 0) },
		"watermark is out of range":                     func(a pcommon.Map) { a.PutInt(keyWatermark, 1<<63-1) },
		"source is too long":                            func(a pcommon.Map) { a.PutStr(keySource, strings.Repeat("x", maxText+1)) },
		"records is missing, or not of type Bytes":      func(a pcommon.Map) { a.PutStr(keyRecords, "AAAA") },
		"over the limit":                                func(a pcommon.Map) { a.PutEmptyBytes(keyRecords).FromRaw(make([]byte, MaxRecordBytes+1)) },
	} {
		span := spanOf(Wrap(sample()))
		change(span.Attributes())
		_, err := Unwrap(span)
		assert.ErrorContains(t, err, want)
	}
	for key := range spanOf(Wrap(sample())).Attributes().All() {
		span := spanOf(Wrap(sample()))
		span.Attributes().Remove(key)
		_, err := Unwrap(span)
		assert.ErrorContains(t, err, key+" is missing")
	}
}

func TestANamesakeIsNoChunk(t *testing.T) {
	span := ptrace.NewSpan()
	span.SetName(SpanName)
	assert.False(t, Is(span))
}

func FuzzUnwrap(f *testing.F) {
	seed, err := new(ptrace.ProtoMarshaler).MarshalTraces(Wrap(tt.New().Chunk(time.Second)))
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(data)
		if err != nil {
			return
		}
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if c, err := Unwrap(span); err == nil {
						again, err := Unwrap(spanOf(Wrap(c)))
						require.NoError(t, err)
						require.Equal(t, c, again)
					}
				}
			}
		}
	})
}
