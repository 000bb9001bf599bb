package proc

import (
	"fmt"
	"io"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

// maxVectors is the kernel's limit on the pieces of one transfer.
const maxVectors = 1024

// Memory is the address space of the thread or process with this id. Using it takes the
// right to trace the process, and no open file. A page's protection holds as it does for
// the process itself.
type Memory int

// ReadAt reads from an address. If the mapped memory ends first, it returns the bytes up to
// there and io.ErrUnexpectedEOF.
func (m Memory) ReadAt(b []byte, address int64) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	n, err := unix.ProcessVMReadv(int(m), local(b), []unix.RemoteIovec{{Base: uintptr(address), Len: len(b)}}, 0)
	return transferred(n, len(b), err)
}

// WriteAt writes to an address, and ends early as ReadAt does.
func (m Memory) WriteAt(b []byte, address int64) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	n, err := unix.ProcessVMWritev(int(m), local(b), []unix.RemoteIovec{{Base: uintptr(address), Len: len(b)}}, 0)
	return transferred(n, len(b), err)
}

// Gather fills words with an equal number from each address, in few syscalls. There must
// be at least one address.
func (m Memory) Gather(words []uint64, addresses ...uint64) error {
	into := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
	each := 8 * (len(words) / len(addresses))
	remote := make([]unix.RemoteIovec, 0, min(len(addresses), maxVectors))
	for part := range slices.Chunk(addresses, maxVectors) {
		remote = remote[:0]
		for _, address := range part {
			remote = append(remote, unix.RemoteIovec{Base: uintptr(address), Len: each})
		}
		size := each * len(part)
		n, err := unix.ProcessVMReadv(int(m), local(into[:size]), remote, 0)
		if _, err := transferred(n, size, err); err != nil {
			return err
		}
		into = into[size:]
	}
	return nil
}

func local(b []byte) []unix.Iovec {
	return []unix.Iovec{{Base: unsafe.SliceData(b), Len: uint64(len(b))}}
}

func transferred(n, wanted int, err error) (int, error) {
	if err == nil && n < wanted {
		err = io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}

// OpenMemory opens a process's address space for reading. Unlike a Memory, the file stays
// with the program that runs now, after an exec and whatever the pid comes to mean. The
// caller closes it.
func OpenMemory(pid int) (*os.File, error) { return os.Open(fmt.Sprintf("/proc/%d/mem", pid)) }

// Memory fills a buffer from a thread's address space.
func (Node) Memory(tid record.TID, address uint64, into []byte) error {
	_, err := Memory(tid).ReadAt(into, int64(address))
	return err
}
