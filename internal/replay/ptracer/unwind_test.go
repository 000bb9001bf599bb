package ptracer

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/unwind"
)

// Where smallProgram has its one function, of 32 bytes.
const atFunction = 0x200

// smallProgram is linked at 0x400000. Its function is: push rbp (1 byte); mov rbp, rsp (3); and 28 more.
func smallProgram() []byte {
	const linked, index, cie, fde = 0x400000, 0x100, 0x120, 0x138
	file := make([]byte, 0x240)
	put := func(at int, value any) { _, _ = binary.Encode(file[at:], binary.LittleEndian, value) }
	put(0, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1,
		Phoff: 64, Phentsize: 56, Phnum: 2, Shoff: 1 << 20, Shentsize: 64, Shnum: 30, Shstrndx: 29, // sections are not loaded
	})
	put(64, []elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_X), Vaddr: linked, Filesz: uint64(len(file))},
		{Type: uint32(elf.PT_GNU_EH_FRAME), Vaddr: linked + index, Filesz: 20},
	})
	put(index, []uint32{0x3b031b01, cie - index - 4, 1, atFunction - index, fde - index})
	put(cie, []byte{20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1})
	put(fde, []uint32{24, fde + 4 - cie, atFunction - fde - 8, 32})
	put(fde+16, []byte{0, 0x41, 0x0e, 16, 0x86, 2, 0x43, 0x0d, 6})
	return file
}

func TestAFramesLayoutFollowsThePrologue(t *testing.T) {
	for distance, want := range map[uint64]unwind.Layout{
		0:  {Known: true, Size: 8},
		1:  {Known: true, Size: 16, SavedFP: -16},
		4:  {Known: true, FromFP: true, Size: 16, SavedFP: -16},
		32: {},
	} {
		require.Equal(t, want, layoutAt(bytes.NewReader(smallProgram()), atFunction+distance), distance)
	}
}

// Stored recordings hold these hashes.
func TestACallSiteHashesOffsetsInTheirFile(t *testing.T) {
	image, err := unix.Mmap(-1, 0, pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(image)) }()
	copy(image, smallProgram())
	base := uint64(uintptr(unsafe.Pointer(&image[0])))
	task := &Task{ID: os.Getpid(), Process: &Process{mappings: []mapping{{base, base + pageSize, base}}}}

	// The function has called itself, and was called from code with no call frame information.
	const top = 0x1000
	stack, err := binary.Append(nil, binary.LittleEndian, []uint64{0, top + 32, base + atFunction + 20, 0, 0, base + atFunction + 40})
	require.NoError(t, err)
	site := task.callers(&frame{pc: base + atFunction + 10, sp: top, fp: top + 8, top: top, stack: stack})
	require.EqualValues(t, 31*(atFunction+9)+atFunction+19, site)
}

func FuzzLayout(f *testing.F) {
	f.Add(smallProgram(), uint64(atFunction+4))
	f.Fuzz(func(t *testing.T, image []byte, offset uint64) {
		if layout := layoutAt(bytes.NewReader(image), offset); !layout.Known {
			require.Zero(t, layout)
		}
	})
}
