package elffile

import (
	"debug/elf"
	"errors"
	"sort"
)

const (
	maxEntryBytes = 256 << 10
	// maxUnindexedBytes is the most call frame information that is read whole. A static
	// program has no index to it.
	maxUnindexedBytes = 8 << 20
)

// Frames finds a function's entry in .eh_frame without reading the others.
type Frames struct {
	o *Object
	// index is pairs of a function's address and its entry's, counted from base.
	index []byte
	base  uint64
}

// Frames reads the index, if there is one in the form that every linker writes.
func (o *Object) Frames() *Frames {
	for _, p := range o.file.Progs {
		if p.Type != elf.PT_GNU_EH_FRAME {
			continue
		}
		b, err := o.bytesAt(p.Off, p.Filesz, 12+8*maxFunctions)
		if err == nil && len(b) >= 12 && string(b[:4]) == "\x01\x1b\x03\x3b" {
			return &Frames{o, b[12:][:min(len(b)-12, 8*int(le.Uint32(b[8:])))], p.Vaddr}
		}
		break
	}
	return &Frames{o: o}
}

// Bytes is the memory that it holds.
func (f *Frames) Bytes() int { return len(f.index) }

// Find returns the place of the only entry that can cover an address. With no index it is
// 0, which stands for all entries.
func (f *Frames) Find(address uint64) (place uint64, ok bool) {
	if f.index == nil {
		return 0, true
	}
	word := func(i int) uint64 { return f.base + uint64(int32(le.Uint32(f.index[4*i:]))) }
	next := sort.Search(len(f.index)/8, func(i int) bool { return word(2*i) > address })
	if next == 0 {
		return 0, false
	}
	return word(2*next - 1), true
}

// Read returns an .eh_frame of just the entry at a place, and the address that this must
// have. The common part that the entry refers to is moved to lie right before it.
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
