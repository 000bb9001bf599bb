// Package envelope carries a timeline's chunks as OTLP spans, as
// docs/timeline.md describes.
package envelope

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Version is the format that this package writes, and the newest that it reads.
const Version = 1

// MaxRecordBytes is the most that one chunk may hold.
const MaxRecordBytes = 1 << 20

// The names of the format.
const (
	SpanName  = "kernel.timeline"
	ScopeName = "underspan.timeline"

	keyVersion    = "kernel.timeline.version"
	keySource     = "kernel.timeline.source"
	keySequence   = "kernel.timeline.sequence"
	keyFrom       = "kernel.timeline.from"
	keyWatermark  = "kernel.timeline.watermark"
	keyRead       = "kernel.timeline.read"
	keyWallOffset = "kernel.timeline.wall_offset"
	keyLost       = "kernel.timeline.lost"
	keyProbes     = "kernel.timeline.probes"
	keyShed       = "kernel.timeline.shed"
	keyLast       = "kernel.timeline.last"
	keyHost       = "kernel.timeline.host"
	keyArch       = "kernel.timeline.arch"
	keyRecords    = "kernel.timeline.records"
)

const maxText = 256

// Wrap returns a batch of one span, with a copy of the chunk.
func Wrap(c timeline.Chunk) ptrace.Traces { return wrap(c, pcommon.NewByteSlice()) }

// wrap takes the memory of spare for the copy.
func wrap(c timeline.Chunk, spare pcommon.ByteSlice) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "underspan")
	resource.Resource().Attributes().PutStr("host.name", c.Source.Host)
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(ScopeName)

	span := scope.Spans().AppendEmpty()
	span.SetName(SpanName)
	span.SetKind(ptrace.SpanKindInternal)
	// One trace id per source keeps its chunks in order on one Kafka partition.
	id := sha256.Sum256([]byte(c.Source.ID))
	span.SetTraceID(pcommon.TraceID(id[:16]))
	span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, c.Sequence)))
	span.SetStartTimestamp(pcommon.Timestamp(c.From.Add(c.WallOffset)))
	span.SetEndTimestamp(pcommon.Timestamp(c.To.Add(c.WallOffset)))

	a := span.Attributes()
	a.EnsureCapacity(14)
	a.PutInt(keyVersion, Version)
	a.PutStr(keySource, c.Source.ID)
	a.PutStr(keyHost, c.Source.Host)
	a.PutStr(keyArch, c.Source.Arch)
	a.PutInt(keySequence, int64(c.Sequence))
	a.PutInt(keyFrom, int64(c.From))
	a.PutInt(keyWatermark, int64(c.To))
	a.PutInt(keyRead, int64(c.Read))
	a.PutInt(keyWallOffset, int64(c.WallOffset))
	a.PutInt(keyLost, int64(c.Lost))
	a.PutBool(keyLast, c.Last)
	probes := a.PutEmptySlice(keyProbes)
	for _, group := range c.Probes {
		probes.AppendEmpty().SetStr(group)
	}
	if len(c.Shed) > 0 {
		shed := a.PutEmptySlice(keyShed)
		for _, detail := range c.Shed {
			shed.AppendEmpty().SetStr(detail)
		}
	}
	spare.FromRaw(c.Records)
	spare.MoveTo(a.PutEmptyBytes(keyRecords))
	return traces
}

// Is reports whether a span claims to be a chunk. An application's span that
// merely has the same name does not.
func Is(span ptrace.Span) bool {
	if span.Name() != SpanName {
		return false
	}
	_, versioned := span.Attributes().Get(keyVersion)
	return versioned
}

// Unwrap returns a copy of the chunk in a span.
func Unwrap(span ptrace.Span) (timeline.Chunk, error) {
	c, records, err := unwrap(span)
	c.Records = records.AsRaw()
	return c, err
}

// unwrap leaves the chunk's records in the span.
func unwrap(span ptrace.Span) (timeline.Chunk, pcommon.ByteSlice, error) {
	none := pcommon.NewByteSlice()
	f := fields{attributes: span.Attributes()}
	if version := f.get(keyVersion, pcommon.ValueTypeInt).Int(); f.err == nil && version != Version {
		return timeline.Chunk{}, none, fmt.Errorf("the timeline has format %d, and this release reads format %d", version, Version)
	}
	c := timeline.Chunk{
		Source:     timeline.Source{ID: f.text(keySource), Host: f.text(keyHost), Arch: f.text(keyArch)},
		Sequence:   uint64(f.number(keySequence, 1)),
		From:       record.Time(f.number(keyFrom, 0)),
		To:         record.Time(f.number(keyWatermark, 0)),
		Read:       record.Time(f.number(keyRead, 0)),
		WallOffset: time.Duration(f.number(keyWallOffset, -int64(record.MaxTime))),
		Lost:       uint64(f.number(keyLost, 0)),
		Last:       f.get(keyLast, pcommon.ValueTypeBool).Bool(),
	}
	if probes := f.get(keyProbes, pcommon.ValueTypeSlice); f.err == nil {
		for _, group := range probes.Slice().All() {
			c.Probes = append(c.Probes, group.Str())
		}
	}
	if shed, ok := f.attributes.Get(keyShed); ok && shed.Type() == pcommon.ValueTypeSlice {
		for _, detail := range shed.Slice().All() {
			c.Shed = append(c.Shed, detail.Str())
		}
	}
	// Empty bytes do not survive every encoding.
	if records, ok := f.attributes.Get(keyRecords); ok && records.Type() != pcommon.ValueTypeEmpty {
		f.get(keyRecords, pcommon.ValueTypeBytes)
		if f.err == nil {
			if n := records.Bytes().Len(); n > MaxRecordBytes {
				return timeline.Chunk{}, none, fmt.Errorf("%s has %d bytes, over the limit of %d", keyRecords, n, MaxRecordBytes)
			}
			return c, records.Bytes(), nil
		}
	} else if !ok {
		f.fail(keyRecords, "is missing")
	}
	return c, none, f.err
}

// fields reads attributes and keeps the first error.
type fields struct {
	attributes pcommon.Map
	err        error
}

func (f *fields) fail(key, how string) {
	if f.err == nil {
		f.err = errors.New(key + " " + how)
	}
}

func (f *fields) get(key string, want pcommon.ValueType) pcommon.Value {
	value, ok := f.attributes.Get(key)
	if !ok || value.Type() != want {
		f.fail(key, "is missing, or not of type "+want.String())
		return pcommon.NewValueEmpty()
	}
	return value
}

func (f *fields) number(key string, minimum int64) int64 {
	n := f.get(key, pcommon.ValueTypeInt).Int()
	if n < minimum || n > 2*int64(record.MaxTime) {
		f.fail(key, "is out of range")
	}
	return n
}

func (f *fields) text(key string) string {
	s := f.get(key, pcommon.ValueTypeStr).Str()
	if len(s) > maxText {
		f.fail(key, "is too long")
	}
	return s
}
