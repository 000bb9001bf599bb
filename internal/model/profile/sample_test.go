package profile

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
)

func TestTheHeaviestStackGoesByCallersAndNotByLeaves(t *testing.T) {
	stack, value := Heaviest(Folded{"main;lone": 4, "main;busy;a": 3, "main;busy;b": 2, "main;busy": 1}.Samples(1))
	assert.Equal(t, []any{[]string{"main", "busy", "a"}, int64(3)}, []any{stack, value})
}

func TestAProfileSumsWhatItHasNoRoomFor(t *testing.T) {
	var p Profile
	for _, name := range []string{"a", "b", "c", "a"} {
		p.Add(Sample{Stack: []string{name}, Value: 1}, 1)
	}
	assert.Equal(t, Folded{"a": 2, Others: 2}, Fold(p.Samples, 1))
}

func TestATraceCountsASampleOnce(t *testing.T) {
	span := func(id, parent string, tid uint32) *pb.Span {
		return &pb.Span{SpanId: id, ParentSpanId: parent, DurationNano: 10, Task: &pb.Task{Pid: 1, Tid: tid}}
	}
	sample := func(span, frame string) *pb.Event {
		return &pb.Event{SpanId: span, Kind: SampleKind, Stack: []string{frame}, WeightMs: 1}
	}
	spans := []*pb.Span{span("root", "", 1), span("inner", "root", 1), span("beside", "root", 2)}
	events := []*pb.Event{sample("root", "query"), sample("inner", "query"), sample("beside", "job")}
	assert.Equal(t, Folded{"query": 1, "job": 1}, Fold(FromTrace(spans, events).Samples, 1e6))
	assert.Equal(t, Folded{"query": 1}, Fold(FromTrace(spans[1:2], events).Samples, 1e6))
}

var written = Profile{Samples: []Sample{{Process: &Process{Name: "shop", Runtime: "go"}, Thread: "t", Stack: []string{"main", "wait"}, Waker: []string{"u", "wake"}, Count: 1, Value: 9}}}

func TestPprofIsReadAsItWasWritten(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, written.WritePprof(&file, "off_cpu", "nanoseconds"))
	read, measure, unit, err := Read(&file)
	require.NoError(t, err)
	assert.Equal(t, []any{written.Samples, "off_cpu", "nanoseconds"}, []any{read.Samples, measure, unit})
}

func FuzzPprof(f *testing.F) {
	var file bytes.Buffer
	require.NoError(f, written.WritePprof(&file, "cpu", "nanoseconds"))
	unpacked, err := gzip.NewReader(&file)
	require.NoError(f, err)
	seed, err := io.ReadAll(unpacked)
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, _ = w.Write(data)
		require.NoError(t, w.Close())
		if p, measure, unit, err := Read(&packed); err == nil {
			assert.NoError(t, p.WritePprof(io.Discard, measure, unit))
		}
	})
}

func BenchmarkFlame(b *testing.B) {
	f := Folded{}
	for i := range 10000 {
		f.Add(strings.Split(strings.Repeat("caller ", 20)+string(rune('a'+i%26))+" "+string(rune('a'+i/26)), " "), 1)
	}
	for b.Loop() {
		require.NoError(b, Flame{}.Write(io.Discard, f))
	}
}
