package proc

import (
	"io"
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// pagesBeforeAGuard maps some pages, and after them one that cannot be read or written.
func pagesBeforeAGuard(t *testing.T, pages int) (memory []byte, address int64) {
	size := pages * os.Getpagesize()
	all, err := unix.Mmap(-1, 0, size+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, unix.Munmap(all)) })
	require.NoError(t, unix.Mprotect(all[size:], unix.PROT_NONE))
	return all[:size], int64(uintptr(unsafe.Pointer(&all[0])))
}

func TestATransferEndsWithTheMappedMemory(t *testing.T) {
	page, address := pagesBeforeAGuard(t, 1)
	m, end := Memory(os.Getpid()), address+int64(len(page))
	n, err := m.WriteAt([]byte("abcdef"), end-4)
	assert.Equal(t, []any{4, io.ErrUnexpectedEOF}, []any{n, err})
	b := make([]byte, 6)
	n, err = m.ReadAt(b, end-4)
	assert.Equal(t, []any{"abcd", io.ErrUnexpectedEOF}, []any{string(b[:n]), err})
	n, err = m.ReadAt(b, end)
	assert.Equal(t, []any{0, unix.EFAULT}, []any{n, err})
}

func TestGatherTakesMoreAddressesThanOneSyscall(t *testing.T) {
	memory, address := pagesBeforeAGuard(t, 8)
	var addresses, want []uint64
	for i := uint64(maxVectors + 5); i > 0; i-- {
		native.PutUint64(memory[16*i:], i)
		addresses, want = append(addresses, uint64(address)+16*i), append(want, i, 0)
	}
	got := make([]uint64, len(want))
	require.NoError(t, Memory(os.Getpid()).Gather(got, addresses...))
	assert.Equal(t, want, got)
	assert.Error(t, Memory(os.Getpid()).Gather(got[:2], addresses[0], uint64(address)+uint64(len(memory))))
}
