package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"sort"

	"go.opentelemetry.io/ebpf-profiler/libpf/pfelf"
	"go.opentelemetry.io/ebpf-profiler/nativeunwind/elfunwindinfo"
	deltas "go.opentelemetry.io/ebpf-profiler/nativeunwind/stackdeltatypes"

	"github.com/underspan/underspan/internal/host/elffile"
)

// Table has the rules of one file. It works out a function's rules when the function is first
// met: all of a large program's would take a second, and tens of megabytes.
type Table struct {
	machine elf.Machine
	frames  *elffile.Frames
	known   map[uint64]*deltas.IntervalData
	bytes   int
}

// NewTable reads only the file's index.
func NewTable(o *elffile.Object) *Table {
	frames := o.Frames()
	return &Table{o.Machine, frames, map[uint64]*deltas.IntervalData{}, frames.Bytes()}
}

// Bytes is about the memory that the table holds.
func (t *Table) Bytes() int { return t.bytes }

// Rule returns the rule for an address, or Framed where the file has none.
func (t *Table) Rule(address uint64) Rule {
	place, ok := t.frames.Find(address)
	if !ok {
		return Framed
	}
	rules := t.known[place]
	if rules == nil {
		section, at, err := t.frames.Read(place)
		if err == nil {
			rules, err = interpret(t.machine, section, at)
		}
		if err != nil {
			rules = &deltas.IntervalData{}
		}
		t.known[place], t.bytes = rules, t.bytes+96+64*len(rules.Blocks)+24*int(rules.NumDeltas)
	}
	block := rules.Find(address)
	if block == nil {
		return Framed
	}
	next := sort.Search(len(block.Deltas), func(i int) bool { return uint64(block.Deltas[i].Offset) > address-block.Start })
	if next == 0 {
		return Framed
	}
	return block.Deltas[next-1].Info
}

// interpret has the OpenTelemetry profiler run call frame information. The profiler takes
// only whole files, so it gets an ELF file that holds nothing but the section.
func interpret(machine elf.Machine, section []byte, address uint64) (rules *deltas.IntervalData, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("malformed .eh_frame: %v", p)
		}
	}()
	const names = "\x00.eh_frame\x00"
	var head struct {
		File     elf.Header64
		Program  elf.Prog64
		Sections [3]elf.Section64
		Names    [len(names)]byte
	}
	size := uint64(binary.Size(head))
	head.File = elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(machine),
		Phoff: 64, Phentsize: 56, Phnum: 1, Shoff: 64 + 56, Shentsize: 64, Shnum: 3, Shstrndx: 2,
	}
	copy(head.File.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	copy(head.Names[:], names)
	head.Sections[1] = elf.Section64{Name: 1, Type: uint32(elf.SHT_PROGBITS), Addr: address, Off: size, Size: uint64(len(section))}
	head.Sections[2] = elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: size - uint64(len(names)), Size: uint64(len(names))}
	image, _ := binary.Append(nil, binary.LittleEndian, &head) // its size is fixed
	file := pfelf.NewReferenceWithOpenFunc("", nil, func() (*pfelf.File, error) {
		return pfelf.NewFile(bytes.NewReader(append(image, section...)), 0, false)
	})
	defer file.Close()
	return elfunwindinfo.ExtractELF(file)
}
