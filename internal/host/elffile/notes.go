package elffile

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// Marker is one site of a USDT probe.
type Marker struct {
	Provider, Name string
	// Semaphore is 0, or the address of a counter that must be above 0 for the site to be reached.
	Address, Semaphore uint64
	// Arguments are assembler operands, such as "-4@%ebp".
	Arguments string
}

// notes returns the contents of a section's notes of one owner and type.
func (o *Object) notes(section, owner string, kind uint32) (contents [][]byte, err error) {
	b, err := o.section(o.file.Section(section), maxNoteBytes)
	for len(b) >= 12 {
		nameSize, size := uint64(le.Uint32(b)), uint64(le.Uint32(b[4:]))
		start := 12 + (nameSize+3)&^3
		if start+size > uint64(len(b)) {
			break
		}
		if le.Uint32(b[8:]) == kind && string(b[12:12+nameSize]) == owner+"\x00" {
			contents = append(contents, b[start:start+size])
		}
		b = b[min(start+(size+3)&^3, uint64(len(b))):]
	}
	return contents, err
}

// Markers lists the file's USDT sites.
func (o *Object) Markers() (markers []Marker, err error) {
	notes, err := o.notes(".note.stapsdt", "stapsdt", 3)
	base := o.file.Section(".stapsdt.base")
	for _, note := range notes {
		if len(note) < 24 {
			continue
		}
		words := strings.SplitN(string(note[24:]), "\x00", 4)
		if len(words) < 4 {
			continue
		}
		m := Marker{words[0], words[1], le.Uint64(note), le.Uint64(note[16:]), words[2]}
		if base != nil { // a tool that moves the code leaves the notes as they were
			moved := base.Addr - le.Uint64(note[8:])
			m.Address += moved
			if m.Semaphore != 0 {
				m.Semaphore += moved
			}
		}
		if o.isCode(m.Address) { // else the linker dropped its function
			markers = append(markers, m)
		}
	}
	return markers, err
}

// BuildID is in hexadecimal, or "".
func (o *Object) BuildID() string {
	notes, _ := o.notes(".note.gnu.build-id", "GNU", 3)
	if len(notes) == 0 || len(notes[0]) < 2 || len(notes[0]) > 64 {
		return ""
	}
	return hex.EncodeToString(notes[0])
}

// DebugLink gives the name of the debug file, or "", and its CRC-32.
func (o *Object) DebugLink() (name string, crc uint32) {
	b, _ := o.section(o.file.Section(".gnu_debuglink"), maxNameBytes)
	end := bytes.IndexByte(b, 0)
	if end < 0 || end+4 >= len(b) || bytes.ContainsRune(b[:end], '/') {
		return "", 0
	}
	return string(b[:end]), le.Uint32(b[len(b)-4:])
}
