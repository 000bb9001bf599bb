package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/klauspost/compress/s2"
)

// The errors that say what is wrong with a file.
var (
	ErrForeign   = errors.New("it is not an Underspan recording")
	ErrTruncated = errors.New("the recording is truncated")
	ErrCorrupt   = errors.New("the recording is corrupt")
	ErrNewer     = errors.New("the recording is from a newer Underspan")
)

// A Source gives records, and io.EOF after the End.
type Source interface {
	Next() (Record, error)
}

// Reader is the Source that reads a file, a block at a time.
type Reader struct {
	in           io.Reader
	block        []byte
	sum          uint32
	offset, size int64
	ended        bool
}

// NewReader checks the magic and the version.
func NewReader(in io.Reader) (*Reader, error) {
	head := make([]byte, len(magic)+2)
	n, err := io.ReadFull(in, head)
	switch {
	case err != nil && !short(err):
		return nil, err
	case n == 0:
		return nil, fmt.Errorf("%w: the file is empty", ErrForeign)
	case !strings.HasPrefix(magic, string(head[:min(n, len(magic))])):
		return nil, ErrForeign
	case err != nil:
		return nil, fmt.Errorf("%w after %d bytes", ErrTruncated, n)
	}
	if version := binary.LittleEndian.Uint16(head[len(magic):]); version > Version {
		return nil, fmt.Errorf("%w: its format is version %d, and this one reads up to %d", ErrNewer, version, Version)
	} else if version == 0 {
		return nil, fmt.Errorf("%w: its version is 0", ErrCorrupt)
	}
	return &Reader{in: in, offset: int64(n)}, nil
}

func short(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// Next returns the next record, which the caller may keep.
func (r *Reader) Next() (Record, error) {
	if r.ended {
		if n, _ := io.ReadFull(r.in, make([]byte, 1)); n+len(r.block) > 0 {
			return nil, r.corrupt("there is more after its end")
		}
		return nil, io.EOF
	}
	for len(r.block) == 0 {
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
	size, n := binary.Uvarint(r.block[1:])
	if n <= 0 || size > uint64(len(r.block)-1-n) {
		return nil, r.corrupt("a record overruns its block")
	}
	kind, rest := Kind(r.block[0]), r.block[1+n:]
	r.block = rest[size:]
	record, err := Unmarshal(kind, rest[:size])
	_, r.ended = record.(*End)
	return record, err
}

func (r *Reader) fill() error {
	var head [8]byte
	if err := r.read(head[:]); err != nil {
		return err
	}
	size := binary.LittleEndian.Uint32(head[:])
	if size > maxBlock {
		return r.corrupt("a block is too long")
	}
	packed := make([]byte, size)
	if err := r.read(packed); err != nil {
		return err
	}
	r.sum = crc32.Update(r.sum, castagnoli, packed)
	if r.sum != binary.LittleEndian.Uint32(head[4:]) {
		return r.corrupt("a checksum is wrong")
	}
	n, err := s2.DecodedLen(packed)
	r.size += int64(n)
	if err != nil || n > maxBlock || r.size > 2*MaxSize {
		return r.corrupt("a block is too long")
	}
	if r.block, err = s2.Decode(nil, packed); err != nil {
		return r.corrupt("a block does not decompress")
	}
	return nil
}

func (r *Reader) read(into []byte) error {
	n, err := io.ReadFull(r.in, into)
	r.offset += int64(n)
	if short(err) {
		return fmt.Errorf("%w after %d bytes", ErrTruncated, r.offset)
	}
	return err
}

func (r *Reader) corrupt(why string) error {
	return fmt.Errorf("%w before byte %d: %s", ErrCorrupt, r.offset, why)
}
