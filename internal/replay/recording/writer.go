package recording

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/s2"
)

// A file is the magic, the version in two bytes, and blocks. A block is its length and a checksum,
// in four bytes each, and S2-compressed records. Each checksum continues the checksum before it, so
// a block cannot go missing unnoticed. A record is its kind, its length as a varint, and its
// fields.
const (
	magic = "underspan recording\n"
	// Version changes when an older reader would misread a file.
	Version = 1
	// MaxData is the most payload that one record may hold.
	MaxData = 4 << 20
	// MaxSize is the most that a recording may hold, before compression.
	MaxSize = 8 << 30

	blockSize = 256 << 10
	maxBlock  = 4 * MaxData
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Sink takes records, the Header first and the End last. It may keep them.
type Sink interface {
	Write(Record) error
}

// Writer is the Sink that makes a file. It is not safe for concurrent use.
type Writer struct {
	out                   io.Writer
	limit, size           int64
	sum                   uint32
	block, record, packed []byte
	started, full         bool
	err                   error
}

// NewWriter returns a writer that takes up to limit bytes of records. It drops
// the rest, and says so in the End.
func NewWriter(out io.Writer, limit int64) *Writer {
	return &Writer{out: out, limit: min(limit, MaxSize)}
}

// Write adds a record, and flushes after the End, which it amends if records
// were dropped. The first error is final.
func (w *Writer) Write(r Record) error {
	end, last := r.(*End)
	if w.err != nil || w.full && !last {
		return w.err
	}
	if w.full {
		end.Incomplete = fmt.Sprintf("it reached its size cap of %d bytes", w.limit)
	}
	var kind Kind
	kind, w.record = Marshal(w.record[:0], r)
	if len(w.record) > maxBlock/2 {
		w.err = fmt.Errorf("a record of %d bytes is too large", len(w.record))
		return w.err
	}
	first := w.size == 0
	w.size += int64(len(w.record)) + 2
	if w.size > w.limit && !first && !last {
		w.full = true
		return nil
	}
	w.block = binary.AppendUvarint(append(w.block, byte(kind)), uint64(len(w.record)))
	w.block = append(w.block, w.record...)
	if last || len(w.block) >= blockSize {
		w.flush()
	}
	return w.err
}

func (w *Writer) flush() {
	var head []byte
	if !w.started {
		head, w.started = binary.LittleEndian.AppendUint16([]byte(magic), Version), true
	}
	w.packed = s2.Encode(w.packed[:cap(w.packed)], w.block)
	w.block, w.sum = w.block[:0], crc32.Update(w.sum, castagnoli, w.packed)
	head = binary.LittleEndian.AppendUint32(head, uint32(len(w.packed)))
	_, w.err = w.out.Write(binary.LittleEndian.AppendUint32(head, w.sum))
	if w.err == nil {
		_, w.err = w.out.Write(w.packed)
	}
}
