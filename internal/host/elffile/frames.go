package elffile

import (
	"debug/elf"
	"errors"
	"sort"
)

const (
	// An index begins with its version and three encodings, the address of .eh_frame, and a count.
	indexHeaderBytes = 12
	usualEncodings   = "\x01\x1b\x03\x3b"

	maxEntryBytes = 256 << 10
	// maxUnindexedBytes bounds an .eh_frame that is read whole. That is needed for a static
	// program, which has no index.
	maxUnindexedBytes = 8 << 20
)

// Frames finds a function's entry in .eh_frame without reading the others.
type Frames struct {
	o *Object
	// The index is count pairs of a function's address and its entry's, counted from base.
	// A file with no usable index has a base of 0.
	base  uint64
	count int
	// index is a copy of the pairs. It is nil for a loaded file, whose pairs are read as
	// they are needed.
	index []byte
}

// Frames reads the index in .eh_frame_hdr, if there is one in the form that every linker writes.
func (o *Object) Frames() *Frames {
	f, segments := &Frames{o: o}, o.Segments(elf.PT_GNU_EH_FRAME)
	if len(segments) == 0 || segments[0].Filesz < indexHeaderBytes {
		return f
	}
	p, size := segments[0], segments[0].Filesz
	if o.loaded {
		size = indexHeaderBytes
	}
	b, err := o.bytesAt(p.Off, size, indexHeaderBytes+8*maxFunctions)
	if err != nil || string(b[:4]) != usualEncodings {
		return f
	}
	f.base, f.count = p.Vaddr, int(min((p.Filesz-indexHeaderBytes)/8, uint64(le.Uint32(b[8:]))))
	if !o.loaded {
		f.index = b[indexHeaderBytes:]
	}
	return f
}

// Bytes is the memory that f holds.
func (f *Frames) Bytes() int { return len(f.index) }

// word returns the i-th address in the index.
func (f *Frames) word(i int) uint64 {
	if f.index == nil {
		return f.base + uint64(int32(le.Uint32(f.o.peek(f.base+indexHeaderBytes+4*uint64(i), 4))))
	}
	return f.base + uint64(int32(le.Uint32(f.index[4*i:])))
}

// Find returns the place of the only entry that can cover an address. With no index the
// place is 0, which stands for all entries.
func (f *Frames) Find(address uint64) (place uint64, ok bool) {
	if f.base == 0 {
		return 0, true
	}
	next := sort.Search(f.count, func(i int) bool { return f.word(2*i) > address })
	if next == 0 {
		return 0, false
	}
	return f.word(2*next - 1), true
}

// Read returns an .eh_frame of just the entry at a place, and the address at which that
// section must be taken to lie. The CIE that the entry refers to is moved to lie right before it.
func (f *Frames) Read(place uint64) (section []byte, address uint64, err error) {
	if place == 0 {
		whole := f.o.file.Section(".eh_frame")
		if whole == nil {
			return nil, 0, errors.New("it has no .eh_frame")
		}
		section, err = f.o.section(whole, maxUnindexedBytes)
		return section, whole.Addr, err
	}
	entry, err := f.entry(place)
	if err != nil {
		return nil, 0, err
	}
	common, err := f.entry(place + 4 - uint64(le.Uint32(entry[4:])))
	if err != nil {
		return nil, 0, err
	}
	le.PutUint32(entry[4:], uint32(len(common)+4))
	return append(common, entry...), place - uint64(len(common)), nil
}

func (f *Frames) entry(address uint64) ([]byte, error) {
	size := uint64(le.Uint32(f.o.peek(address, 4)))
	if size < 4 || size > maxEntryBytes {
		return nil, errors.New("an entry of .eh_frame has no usable length")
	}
	return f.o.Read(address, 4+size)
}
