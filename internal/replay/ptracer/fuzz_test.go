package ptracer

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// smallGo has time.now at 256, which calls runtime.rand at 264.
func smallGo() []byte {
	const table, module, names, sections = 512, 768, 1280, 1344
	file := make([]byte, sections+4*64)
	put := func(at int, value any) { _, _ = binary.Encode(file[at:], binary.LittleEndian, value) }
	put(0, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1, Entry: 256,
		Phoff: 64, Phentsize: 56, Phnum: 1, Shoff: sections, Shentsize: 64, Shnum: 4, Shstrndx: 3,
	})
	put(64, elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_X), Filesz: sections, Memsz: sections})
	put(256, []byte{callInstruction, 3, 0, 0, 0})
	put(table, uint32(0xfffffff1))
	put(table+64, []byte("time.now\x00runtime.rand\x00"))
	put(table+96, []uint32{0, 20, 8, 28, 16, 0, 0, 8, 9})
	put(module, [...]uint64{0: table, 1: table + 64, 2: 22, 13: table + 96, 14: 36, 17: 3, 20: 256, 22: 256})
	put(names, []byte("\x00.gopclntab\x00.noptrdata\x00"))
	put(sections+64, []elf.Section64{
		{Name: 1, Type: uint32(elf.SHT_PROGBITS)},
		{Name: 12, Type: uint32(elf.SHT_PROGBITS), Addr: module, Off: module, Size: names - module},
		{Type: uint32(elf.SHT_STRTAB), Off: names, Size: 23},
	})
	return file
}

func TestAGoProgramsClockAndDrawsAreFound(t *testing.T) {
	require.Equal(t, &goBinary{entry: 256, readers: spans{{256, 264}}, random: randomCalls{calls: [2][]uint64{1: {261}}, padding: 1344}}, readGoBinary(bytes.NewReader(smallGo())))
	for path, isGo := range map[string]bool{"/proc/self/exe": true, "/bin/sh": false} {
		file, err := os.Open(path)
		require.NoError(t, err)
		defer file.Close()
		b := readGoBinary(file)
		require.Equal(t, isGo, b != nil && len(b.readers) > 0 && len(b.timers) > 0 && len(b.gc) == 1, path)
	}
}

func FuzzGoBinary(f *testing.F) {
	f.Add(smallGo())
	f.Fuzz(func(t *testing.T, file []byte) {
		if b := readGoBinary(bytes.NewReader(file)); b != nil && len(slices.Concat(b.random.calls[:]...)) > 0 {
			require.Contains(t, string(file), "runtime.rand")
			require.NotZero(t, b.random.padding)
		}
	})
}
