package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The linker's symbols, which Functions does not use for Go, are the truth.
func TestGosTableAgreesWithTheLinker(t *testing.T) {
	source, program := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "main")
	require.NoError(t, os.WriteFile(source, []byte("package main\nfunc main() { println() }"), 0o600))
	out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput()
	require.NoError(t, err, "%s", out)
	image, err := os.ReadFile(program)
	require.NoError(t, err)
	o, err := Open(bytes.NewReader(image))
	require.NoError(t, err)
	functions, err := o.Functions(nil)
	require.NoError(t, err)
	symbols, err := o.file.Symbols()
	require.NoError(t, err)
	for _, name := range []string{"main.main", "runtime.mallocgc", "runtime.gopark"} {
		f := functions[slices.IndexFunc(functions, func(f Function) bool { return f.Name == name })]
		assert.Equal(t, symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value, f.Address)
		assert.True(t, f.Go)
		decoded, err := o.Flow(f)
		require.NoError(t, err)
		assert.NotEmpty(t, decoded.Returns)
		assert.NotEmpty(t, decoded.Restarts)
	}
}

// tiny has one of each table, so that the fuzzer reaches their readers.
func tiny() []byte {
	const base = 512
	body := make([]byte, base)
	sections, names := []elf.Section64{{}}, "\x00"
	add := func(name string, kind elf.SectionType, link uint32, parts ...any) {
		start := len(body)
		for _, part := range parts {
			body, _ = binary.Append(body, le, part)
		}
		sections = append(sections, elf.Section64{Name: uint32(len(names)), Type: uint32(kind), Addr: uint64(start), Off: uint64(start), Size: uint64(len(body) - start), Link: link})
		names += name + "\x00"
	}
	add(".gopclntab", elf.SHT_PROGBITS, 0, [16]uint32{goMagics[1]}, []byte("main.f\x00\x00"), []uint32{0, 12, 1, 0, 0})
	add(".noptrdata", elf.SHT_PROGBITS, 0, [moduleWords]uint64{
		wordHeader: base, wordNames: base + 64, wordNamesLength: 8, wordTable: base + 72, wordTableLength: 20, wordIndexLength: 2, wordLowestPC: 256, wordText: 256,
	})
	add(".strtab", elf.SHT_STRTAB, 0, []byte("\x00work@V1\x00"))
	add(".symtab", elf.SHT_SYMTAB, 3, elf.Sym64{Name: 1, Info: byte(elf.STT_FUNC), Shndx: 1, Value: 300, Size: 1})
	add(".note.stapsdt", elf.SHT_NOTE, 0, []uint32{8, 35, 3}, []byte("stapsdt\x00"), []uint64{300, 0, 400}, []byte("p\x00n\x008@%rax\x00"))
	add(".gnu_debuglink", elf.SHT_PROGBITS, 0, []byte("a.debug\x00"), uint32(7))
	index := uint64(len(body))
	add(".eh_frame_hdr", elf.SHT_PROGBITS, 0, []byte("\x01\x1b\x03\x3b"), []int32{0, 1, 300 - int32(index), 28}, []uint32{4, 0, 4, 12})
	add(".shstrtab", elf.SHT_STRTAB, 0, []byte(names+".shstrtab\x00"))
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 2,
		Shoff: uint64(len(body)), Shentsize: 64, Shnum: uint16(len(sections)), Shstrndx: uint16(len(sections) - 1),
	}
	_, _ = binary.Encode(body, le, header)
	_, _ = binary.Encode(body[64:], le, elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_X), Filesz: header.Shoff, Memsz: header.Shoff})
	_, _ = binary.Encode(body[64+56:], le, elf.Prog64{Type: uint32(elf.PT_GNU_EH_FRAME), Off: index, Vaddr: index, Filesz: 20})
	body, _ = binary.Append(body, le, sections)
	return body
}

func TestEachTable(t *testing.T) {
	o, err := Open(bytes.NewReader(tiny()))
	require.NoError(t, err)
	functions, err := o.Functions(nil)
	require.NoError(t, err)
	assert.Equal(t, []Function{{Name: "main.f", Address: 256, Size: 1, Go: true}, {Name: "work", Address: 300, Size: 1}}, functions)
	markers, err := o.Markers()
	require.NoError(t, err)
	assert.Equal(t, []Marker{{"p", "n", 300, 400, "8@%rax"}}, markers)
	name, crc := o.DebugLink()
	assert.Equal(t, "a.debug", name)
	assert.EqualValues(t, 7, crc)
}

func FuzzObject(f *testing.F) {
	f.Add(tiny())
	f.Fuzz(func(t *testing.T, image []byte) {
		assert.LessOrEqual(t, len(Interpreter(bytes.NewReader(image))), len(image))
		o, err := Open(bytes.NewReader(image))
		if err != nil {
			return
		}
		functions, _ := o.Functions(o)
		for _, function := range functions {
			assert.NotEmpty(t, function.Name)
			_, _ = o.Flow(function)
		}
		o.Resumes(functions, 300, 4)
		_, _ = o.Markers()
		o.BuildID()
		o.Exported("work")
		if code, _ := o.GoCode(); code.Holds(256) {
			assert.LessOrEqual(t, len(code.Names(256)), maxInlined+1)
			code.Frameless(256)
		}
		if place, ok := o.Frames().Find(300); ok {
			_, _, _ = o.Frames().Read(place)
		}
		name, _ := o.DebugLink()
		assert.NotContains(t, name, "/")
	})
}
