// Package elffile reads executables and shared libraries: their functions, symbols,
// relocations, call frame information and USDT markers. All ELF files are opened here.
//
// Any process can present a file, so each read is bounded, and names are cut from one
// copy of their table: debug/elf and debug/gosym would copy each, however many overlap.
package elffile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	maxHeaderBytes = 256 << 10
	maxTableBytes  = 256 << 20
	maxNoteBytes   = 4 << 20
	// maxReadBytes is for one file, over all reads.
	maxReadBytes = 2 << 30
	maxFunctions = 2 << 20
	maxNameBytes = 2048
)

var le = binary.LittleEndian

// Object is an ELF file. Addresses are those that it was linked at. It is not safe for
// concurrent use.
type Object struct {
	Machine elf.Machine
	file    *elf.File
	source  *limitedReaderAt
	// decoded counts the bytes of code that Flow has been asked for.
	decoded uint64
	// loaded is set if source is a process's memory.
	loaded bool
}

// limitedReaderAt fails once it has been asked for more than left bytes in all.
type limitedReaderAt struct {
	io.ReaderAt
	left int64
}

func (r *limitedReaderAt) ReadAt(b []byte, at int64) (int, error) {
	r.left -= int64(len(b))
	if r.left < 0 {
		return 0, errors.New("it takes more reading than any real program does")
	}
	return r.ReaderAt.ReadAt(b, at)
}

// Open reads the headers of a file of 64-bit x86 or Arm code. The Object goes on reading
// from r, which the caller closes.
func Open(r io.ReaderAt) (*Object, error) {
	o, err := parse(r)
	if err != nil {
		return nil, err
	}
	if o.file.Class != elf.ELFCLASS64 || o.file.Data != elf.ELFDATA2LSB || o.Machine != elf.EM_X86_64 && o.Machine != elf.EM_AARCH64 {
		return nil, errors.New("only 64-bit x86 and Arm code can be probed")
	}
	return o, nil
}

// parse reads the headers of a file for any machine.
func parse(r io.ReaderAt) (o *Object, err error) {
	// debug/elf is not hardened against hostile files.
	defer func() {
		if p := recover(); p != nil {
			o, err = nil, fmt.Errorf("malformed ELF: %v", p)
		}
	}()
	source := &limitedReaderAt{r, maxHeaderBytes}
	file, err := elf.NewFile(source)
	if err != nil {
		return nil, fmt.Errorf("not readable as ELF: %w", err)
	}
	source.left = maxReadBytes
	return &Object{Machine: file.Machine, file: file, source: source}, nil
}

// ReadAt reads the file by offset. The bytes count against the Object's limit.
func (o *Object) ReadAt(b []byte, offset int64) (int, error) { return o.source.ReadAt(b, offset) }

func (o *Object) bytesAt(offset, size, maxBytes uint64) ([]byte, error) {
	if size > maxBytes {
		return nil, fmt.Errorf("%d bytes are over the limit of %d", size, maxBytes)
	} else if size == 0 {
		return nil, nil
	} else if offset >= 1<<62 {
		return nil, io.ErrUnexpectedEOF
	}
	// Nothing is allocated for what the file does not hold.
	if _, err := o.source.ReadAt(make([]byte, 1), int64(offset+size-1)); err != nil {
		return nil, err
	}
	b := make([]byte, size)
	_, err := o.source.ReadAt(b, int64(offset))
	return b, err
}

func (o *Object) section(s *elf.Section, maxBytes uint64) ([]byte, error) {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	b, err := o.bytesAt(s.Offset, s.FileSize, maxBytes)
	if err != nil {
		return nil, fmt.Errorf("section %q: %w", s.Name, err)
	}
	return b, nil
}

// Offset says where an address lies in the file.
func (o *Object) Offset(address uint64) (uint64, error) {
	for _, p := range o.file.Progs {
		if p.Type == elf.PT_LOAD && address-p.Vaddr < p.Filesz {
			return address - p.Vaddr + p.Off, nil
		}
	}
	return 0, fmt.Errorf("the file holds nothing at %#x", address)
}

// Address is the inverse of Offset, for code.
func (o *Object) Address(offset uint64) (uint64, bool) {
	for _, p := range o.file.Progs {
		if isExecutable(p) && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}

// peek reads a few bytes at an address. Those that the file lacks are 0.
func (o *Object) peek(address uint64, size int) []byte {
	b := make([]byte, size)
	if offset, err := o.Offset(address); err == nil {
		_, _ = o.source.ReadAt(b, int64(offset))
	}
	return b
}

// Read returns what lies at an address.
func (o *Object) Read(address, size uint64) ([]byte, error) {
	offset, err := o.Offset(address)
	if err != nil {
		return nil, err
	}
	return o.bytesAt(offset, size, maxTableBytes)
}

func (o *Object) isCode(address uint64) bool {
	for _, p := range o.file.Progs {
		if isExecutable(p) && address-p.Vaddr < p.Memsz {
			return true
		}
	}
	return false
}

// nameAt gives "" for a name that is too long, or outside its table.
func nameAt(table string, at uint64) string {
	if at >= uint64(len(table)) {
		return ""
	}
	rest := table[at:]
	return rest[:max(0, strings.IndexByte(rest[:min(len(rest), maxNameBytes)], 0))]
}
