package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// The kinds of block. Their numbers are stored.
const (
	graphBlock    = iota + 1 // spans and edges
	eventBlock               // events of traces
	untracedBlock            // events that belong to no trace
	pieceBlock               // one piece of a recording, stored unchanged
)

// A block's data is a zstd frame, with its checksum, of a protobuf message with
// these repeated fields.
const (
	spanField protowire.Number = iota + 1
	edgeField
	eventField
)

const (
	// blockBytes is the uncompressed size at which a block is closed. Reading one row takes
	// decompressing its whole block.
	blockBytes = 128 << 10
	// maxBlockBytes allows for the largest row on top of blockBytes.
	maxBlockBytes = 4 << 20
)

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(2*blockBytes)) // valid options
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes)) // a valid option
		return d
	})
)

type block struct {
	kind           int
	oldest, newest int64
	data           []byte
	traces         map[int64]struct{}
	spans          []*pb.Span
	piece          *pb.RecordingPiece
}

// hashOf is a trace id's key in the index. A collision only costs the read of an extra block.
func hashOf(traceID string) int64 {
	h := fnv.New64a()
	h.Write([]byte(traceID))
	return int64(h.Sum64()) >> 17 // SQLite stores 47 bits in six bytes
}

// packer cuts rows into blocks of one kind.
type packer struct {
	kind   int
	blocks []*block
	open   *block
	raw    []byte
	last   string // the trace id of the previous row

	marshaler marshaler
	packed    []byte
}

type row interface {
	rows.Row
	GetTraceId() string
	proto.Message
}

func (p *packer) add(field protowire.Number, r row) (err error) {
	if len(p.raw) >= blockBytes {
		p.seal()
	}
	if p.open == nil {
		p.open, p.last = &block{kind: p.kind, oldest: math.MaxInt64, traces: map[int64]struct{}{}}, ""
	}
	b, at := p.open, r.GetStartTimeUnixNano()
	b.oldest, b.newest = min(b.oldest, at), max(b.newest, at)
	if r.GetTraceId() != p.last {
		p.last = r.GetTraceId()
		b.traces[hashOf(p.last)] = struct{}{}
	}
	message, err := p.marshaler.marshal(r)
	p.raw = protowire.AppendBytes(protowire.AppendTag(p.raw, field, protowire.BytesType), message)
	return err
}

func (p *packer) seal() []*block {
	if p.open != nil {
		p.packed = encoder().EncodeAll(p.raw, p.packed[:0]) // without a buffer, EncodeAll allocates one as large as its input
		p.open.data = bytes.Clone(p.packed)
		p.blocks, p.open, p.raw = append(p.blocks, p.open), nil, p.raw[:0]
	}
	return p.blocks
}

func pack(b *rows.Batch) (blocks []*block, err error) {
	graph, events, untraced := packer{kind: graphBlock}, packer{kind: eventBlock}, packer{kind: untracedBlock}
	for _, s := range b.Spans {
		err = errors.Join(err, graph.add(spanField, s))
		graph.open.spans = append(graph.open.spans, s)
	}
	for _, e := range b.Edges {
		err = errors.Join(err, graph.add(edgeField, e))
	}
	for _, e := range b.Events {
		if e.TraceId == "" {
			err = errors.Join(err, untraced.add(eventField, e))
		} else {
			err = errors.Join(err, events.add(eventField, e))
		}
	}
	for _, p := range b.Pieces {
		blocks = append(blocks, &block{kind: pieceBlock, data: p.Data, piece: p})
	}
	return slices.Concat(blocks, graph.seal(), events.seal(), untraced.seal()), err
}

// unpack decodes the chosen parts of a block into a batch: the rows of one trace, or all rows if
// traceID is empty.
func unpack(into *rows.Batch, data []byte, parts store.Parts, traceID string) error {
	return unpackMentions(into, data, parts, traceID, traceID)
}

// unpackMentions is like unpack, but decodes only the rows whose encoding contains mention.
func unpackMentions(into *rows.Batch, data []byte, parts store.Parts, traceID, mention string) error {
	raw, err := decoder().DecodeAll(data, nil)
	for needle := []byte(mention); err == nil && len(raw) > 0; {
		field, _, n := protowire.ConsumeTag(raw)
		message, m := protowire.ConsumeBytes(raw[max(0, n):])
		if err = protowire.ParseError(min(n, m)); err != nil {
			break
		}
		raw = raw[n+m:]
		switch {
		case !bytes.Contains(message, needle):
		case field == spanField && parts&store.Spans != 0:
			into.Spans, err = appendRow(into.Spans, new(pb.Span), message, traceID)
		case field == edgeField && parts&store.Edges != 0:
			into.Edges, err = appendRow(into.Edges, new(pb.Edge), message, traceID)
		case field == eventField && parts&store.Events != 0:
			into.Events, err = appendRow(into.Events, new(pb.Event), message, traceID)
		}
	}
	if err != nil {
		return fmt.Errorf("a block is corrupt: %w", err)
	}
	return nil
}

func appendRow[R row](list []R, r R, message []byte, traceID string) ([]R, error) {
	if err := proto.Unmarshal(message, r); err != nil || traceID != "" && r.GetTraceId() != traceID {
		return list, err
	}
	return append(list, r), nil
}
