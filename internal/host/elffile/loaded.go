package elffile

import (
	"debug/elf"
	"io"
	"unsafe"
)

// OpenLoaded is Open for a file as it lies in a process's memory, with its first page at
// offset 0 of r. The Object has no sections, since their headers are not loaded.
func OpenLoaded(r io.ReaderAt) (*Object, error) {
	o, err := Open(withoutSections{r})
	if err != nil {
		return nil, err
	}
	o.loaded = true
	var first uint64
	for _, p := range o.Segments(elf.PT_LOAD) {
		if p.Off == 0 {
			first = p.Vaddr
		}
	}
	for _, p := range o.file.Progs {
		p.Off = p.Vaddr - first
	}
	return o, nil
}

// withoutSections zeroes the fields of the file header that lead to the section headers.
type withoutSections struct{ io.ReaderAt }

func (r withoutSections) ReadAt(b []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(b, offset)
	var h elf.Header64
	for at := uintptr(offset); at < unsafe.Sizeof(h) && at < uintptr(offset)+uintptr(n); at++ {
		if at-unsafe.Offsetof(h.Shoff) < unsafe.Sizeof(h.Shoff) || at >= unsafe.Offsetof(h.Shnum) {
			b[at-uintptr(offset)] = 0
		}
	}
	return n, err
}
