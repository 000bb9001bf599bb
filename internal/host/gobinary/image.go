package gobinary

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/underspan/underspan/internal/host/elffile"
)

const (
	window = 1 << 20
	// maxSearched bounds the bytes that one binary can make us read, over all
	// searches. The largest real programs need under a gigabyte.
	maxSearched = 4 << 30
	// maxCandidates bounds how many look-alikes of a name or a pointer are tried.
	maxCandidates = 64
	maxFields     = 256

	fieldSize      = 24 // abi.StructField: name, type, offset
	relocationSize = elffile.RelocationSize
)

var le = binary.LittleEndian

// image is a binary as it would lie in memory, read a window at a time: some
// binaries have hundreds of megabytes.
type image struct {
	data        []*elf.Prog
	relocations *elf.Section
	buffer      []byte
	searched    int64
}

func newImage(file *elffile.Object) *image {
	img := &image{buffer: make([]byte, window)}
	if tables := file.RelocationTables(); len(tables) > 0 {
		img.relocations = tables[0]
	}
	var code []*elf.Prog
	for _, p := range file.Segments(elf.PT_LOAD) {
		if p.Flags&elf.PF_X != 0 {
			code = append(code, p) // some linkers put read-only data with the code
		} else {
			img.data = append(img.data, p)
		}
	}
	img.data = append(img.data, code...)
	return img
}

func (img *image) read(address uint64, n int) []byte {
	for _, p := range img.data {
		if address >= p.Vaddr && address-p.Vaddr < p.Filesz {
			b := make([]byte, n)
			if _, err := p.ReadAt(b, int64(address-p.Vaddr)); err == nil {
				return b
			}
		}
	}
	return nil
}

// find yields the addresses at which a pattern lies.
func (img *image) find(pattern []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		found := 0
		for _, p := range img.data {
			for at := uint64(0); at < p.Filesz && img.searched < maxSearched; at += uint64(window - len(pattern) + 1) {
				n, _ := p.ReadAt(img.buffer, int64(at))
				img.searched += window
				// yield may search too, and overwrite the buffer.
				var hits []uint64
				for i := 0; found < maxCandidates; i, found = i+1, found+1 {
					next := bytes.Index(img.buffer[i:n], pattern)
					if next < 0 {
						break
					}
					i += next
					hits = append(hits, p.Vaddr+at+uint64(i))
				}
				for _, hit := range hits {
					if !yield(hit) {
						return
					}
				}
				if n < window {
					break
				}
			}
		}
	}
}

// pointersTo yields the addresses of the pointers to an address. In a
// position-independent binary the value may stand only in a relocation.
func (img *image) pointersTo(target uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for at := range img.find(le.AppendUint64(nil, target)) {
			if img.relocations != nil && at >= img.relocations.Addr && at-img.relocations.Addr < img.relocations.Size {
				entry := img.read(at-16, 8)
				if entry == nil {
					continue
				}
				at = le.Uint64(entry)
			}
			if !yield(at) {
				return
			}
		}
	}
}

// words returns n words of memory, with their relocations applied.
func (img *image) words(address uint64, n int) []uint64 {
	words := make([]uint64, n)
	for i := range words {
		if b := img.read(address+8*uint64(i), 8); b != nil {
			words[i] = le.Uint64(b)
		}
	}
	if img.relocations == nil {
		return words
	}
	const step = window / relocationSize * relocationSize
	for at := uint64(0); at < img.relocations.Size && img.searched < maxSearched; at += step {
		got, _ := img.relocations.ReadAt(img.buffer[:step], int64(at))
		img.searched += window
		for entry := range slices.Chunk(img.buffer[:got-got%relocationSize], relocationSize) {
			if i := (le.Uint64(entry) - address) / 8; i < uint64(n) {
				words[i] = le.Uint64(entry[16:])
			}
		}
	}
	return words
}

// fieldName reads an abi.Name: a byte of flags, a length and the text.
func (img *image) fieldName(address uint64) string {
	head := img.read(address, 2)
	if head == nil || head[0] > 0xf || head[1] > 64 {
		return ""
	}
	return string(img.read(address+2, int(head[1])))
}

// fieldsOf returns the offsets of the fields of the struct that has all the named
// ones. The binary is searched for the first name, so that should be a rare one.
func (img *image) fieldsOf(names ...string) (map[string]uint16, error) {
	for name := range img.find(append([]byte{0, byte(len(names[0]))}, names[0]...)) {
		for field := range img.pointersTo(name) {
			fields := img.fieldsAround(field)
			if !slices.ContainsFunc(names, func(name string) bool { _, ok := fields[name]; return !ok }) {
				return fields, nil
			}
		}
	}
	return nil, fmt.Errorf("no type has the fields %v", names)
}

// fieldsAround walks an array of fields both ways from one of them, for as long
// as the offsets stay in order.
func (img *image) fieldsAround(field uint64) map[string]uint16 {
	words := img.words(field-maxFields/2*fieldSize, 3*maxFields)
	fields := map[string]uint16{}
	for _, step := range []int{-1, 1} {
		previous := words[3*(maxFields/2)+2]
		for i := maxFields / 2; i >= 0 && i < maxFields; i += step {
			name, offset := img.fieldName(words[3*i]), words[3*i+2]
			if name == "" || offset > 0xffff || step > 0 && offset < previous || step < 0 && offset > previous {
				break
			}
			fields[name], previous = uint16(offset), offset
		}
	}
	return fields
}

// waitReasons reads runtime.waitReasonStrings, which begins with an empty string
// and then "GC assist marking".
func (img *image) waitReasons(limit int) ([]string, error) {
	const first = "GC assist marking"
	for text := range img.find([]byte(first)) {
		for header := range img.pointersTo(text) {
			words := img.words(header-16, 2*limit)
			reasons := []string{""}
			for i := 1; i < limit && words[2*i+1] > 0 && words[2*i+1] <= 64; i++ {
				reasons = append(reasons, string(img.read(words[2*i], int(words[2*i+1]))))
			}
			if words[1] == 0 && slices.Contains(reasons, "IO wait") && slices.Contains(reasons, "sleep") {
				return reasons, nil
			}
		}
	}
	return nil, errors.New("the runtime's wait reasons were not found")
}
