// Package elffile reads the functions and USDT markers of an executable or a shared library.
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
	maxName      = 2048
)

var le = binary.LittleEndian

// Object is an ELF file. Addresses are those that it was linked at. It is not safe for
// concurrent use.
type Object struct {
	Machine elf.Machine
	file    *elf.File
	source  *rationed
	decoded uint64
}

type rationed struct {
	io.ReaderAt
	left int64
}

func (r *rationed) ReadAt(b []byte, at int64) (int, error) {
	if r.left -= int64(len(b)); r.left < 0 {
		return 0, errors.New("it takes more reading than any real program does")
	}
	return r.ReaderAt.ReadAt(b, at)
}

// Open reads the headers.
func Open(r io.ReaderAt) (o *Object, err error) {
	defer func() {
		if p := recover(); p != nil {
			o, err = nil, fmt.Errorf("malformed ELF: %v", p)
		}
	}()
	source := &rationed{r, maxHeaderBytes}
	file, err := elf.NewFile(source)
	if err != nil {
		return nil, fmt.Errorf("not readable as ELF: %w", err)
	}
	if file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB || file.Machine != elf.EM_X86_64 && file.Machine != elf.EM_AARCH64 {
		return nil, errors.New("only 64-bit x86 and Arm code can be probed")
	}
	source.left = maxReadBytes
	return &Object{Machine: file.Machine, file: file, source: source}, nil
}

func (o *Object) bytesAt(offset, size, most uint64) ([]byte, error) {
	if size > most {
		return nil, fmt.Errorf("%d bytes are over the limit of %d", size, most)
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

func (o *Object) section(s *elf.Section, most uint64) ([]byte, error) {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	b, err := o.bytesAt(s.Offset, s.FileSize, most)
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
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && offset-p.Off < p.Filesz {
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
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && address-p.Vaddr < p.Memsz {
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
	return rest[:max(0, strings.IndexByte(rest[:min(len(rest), maxName)], 0))]
}
