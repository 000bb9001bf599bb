// Package jvm reads a running HotSpot JVM by the tables that it exports for debuggers, which a
// stripped JVM has too. Any process can present such tables, so every walk is bounded.
package jvm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
)

const (
	maxEntries            = 4096
	maxNameBytes          = 64
	fieldBytes, typeBytes = 48, 40
)

// Tables has the offset of "Type::field", its address if it is static, and the size of "Type".
type Tables map[string]uint64

// ReadTables takes the addresses of gHotSpotVMStructs and gHotSpotVMTypes. Without the latter, it gives no sizes.
func ReadTables(r io.ReaderAt, fields, types uint64) Tables {
	m, tables := memory{r}, Tables{}
	fields, types = m.word(fields), m.word(types)
	for at := fields; at-fields < maxEntries*fieldBytes; at += fieldBytes {
		entry := m.read(at, fieldBytes)
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(entry[8*i:]) }
		if word(0) == 0 {
			break
		}
		tables[m.text(word(0))+"::"+m.text(word(1))] = cmp.Or(word(5), word(4))
	}
	for at := types; at-types < maxEntries*typeBytes && m.word(at) != 0; at += typeBytes {
		tables[m.text(m.word(at))] = m.word(at + 32)
	}
	return tables
}

// memory gives zeros for what cannot be read.
type memory struct{ io.ReaderAt }

func (m memory) read(address uint64, size int) []byte {
	b := make([]byte, size)
	_, _ = m.ReadAt(b, int64(address))
	return b
}

func (m memory) word(address uint64) uint64 { return binary.LittleEndian.Uint64(m.read(address, 8)) }

func (m memory) text(address uint64) string {
	text, _, _ := bytes.Cut(m.read(address, maxNameBytes), []byte{0})
	return string(text)
}
