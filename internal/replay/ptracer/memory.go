package ptracer

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
)

const pageSize = 4096

// Int32 decodes a C int.
func Int32(b []byte) int32 { return int32(binary.LittleEndian.Uint32(b)) }

// Read returns as many of n bytes as are mapped.
func (t *Task) Read(address uint64, n int) []byte {
	if address == 0 || n <= 0 {
		return nil
	}
	return t.readInto(make([]byte, n), address)
}

func (t *Task) readInto(data []byte, address uint64) []byte {
	n, _ := proc.Memory(t.ID).ReadAt(data, int64(address))
	return data[:n]
}

// Write says whether all of the bytes could be written.
func (t *Task) Write(address uint64, data []byte) bool {
	_, err := proc.Memory(t.ID).WriteAt(data, int64(address))
	return err == nil
}

// Words reads n words. What is not mapped reads as zero.
func (t *Task) Words(address uint64, n int) []uint64 {
	words, data := make([]uint64, n), t.Read(address, 8*n)
	for i := range len(data) / 8 {
		words[i] = binary.LittleEndian.Uint64(data[8*i:])
	}
	return words
}

// Word reads one word.
func (t *Task) Word(address uint64) uint64 { return t.Words(address, 1)[0] }

// SetWords writes words, and says whether it could.
func (t *Task) SetWords(address uint64, words ...uint64) bool {
	data := make([]byte, 0, 8*len(words))
	for _, word := range words {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return t.Write(address, data)
}

// Int reads a C int.
func (t *Task) Int(address uint64) int {
	if data := t.Read(address, 4); len(data) == 4 {
		return int(Int32(data))
	}
	return 0
}

// SetInt writes a C int.
func (t *Task) SetInt(address uint64, value int) {
	t.Write(address, binary.LittleEndian.AppendUint32(nil, uint32(value)))
}

// Text reads a C string, up to the length of the longest path.
func (t *Task) Text(address uint64) string {
	var text []byte
	for len(text) < unix.PathMax {
		piece := t.Read(address, min(256, pageSize-int(address%pageSize)))
		before, _, ended := bytes.Cut(piece, []byte{0})
		text = append(text, before...)
		if ended || len(piece) == 0 {
			break
		}
		address += uint64(len(piece))
	}
	return string(text)
}
