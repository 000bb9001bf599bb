package fault

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// slowFile is a FUSE file system that consists of one file, which is slow to read and write.
type slowFile struct {
	connection     int
	content        []byte
	bytesPerSecond int
	// unused is closed when the kernel has let go of the file.
	unused chan struct{}
}

// From linux/fuse.h, protocol 7.31.
const (
	fuseGetattr = 3
	fuseOpen    = 14
	fuseRead    = 15
	fuseWrite   = 16
	fuseRelease = 18
	fuseInit    = 26

	fuseBigWrites = 1 << 5
	fuseDirectIO  = 1 << 0

	fuseInHeader, fuseOutHeader, fuseWriteIn = 40, 16, 40
	fuseMaxWrite                             = 128 << 10
)

var native = binary.NativeEndian

// newSlowFile mounts the file system just long enough to open its file, and returns both.
func newSlowFile(bytes, bytesPerSecond int) (*slowFile, *os.File, error) {
	point, err := os.CreateTemp("", "underspan-slowFile-")
	if err != nil {
		return nil, nil, err
	}
	defer os.Remove(point.Name())
	defer point.Close()
	connection, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("opening /dev/fuse: %w", err)
	}
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other", connection, unix.S_IFREG)
	if err := unix.Mount("underspan", point.Name(), "fuse", 0, options); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("mounting FUSE: %w", err), unix.Close(connection))
	}
	m := &slowFile{connection, make([]byte, bytes), bytesPerSecond, make(chan struct{})}
	go m.serve()
	// os.Open would make Go's poller send this process a FUSE request, from a call that cannot be preempted.
	fd, err := unix.Open(point.Name(), unix.O_RDWR|unix.O_CLOEXEC, 0)
	// On an older kernel a loop device takes the size that is cached, which until now is 0.
	err = errors.Join(err, unix.Fstat(fd, new(unix.Stat_t)), unix.Unmount(point.Name(), unix.MNT_DETACH))
	if err != nil {
		return nil, nil, err
	}
	return m, os.NewFile(uintptr(fd), point.Name()), nil
}

func (m *slowFile) serve() {
	defer close(m.unused)
	defer unix.Close(m.connection)
	request := make([]byte, 2*fuseMaxWrite)
	for {
		n, err := unix.Read(m.connection, request)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return
		}
		body, errno := m.answer(native.Uint32(request[4:]), request[fuseInHeader:n])
		header := make([]byte, fuseOutHeader)
		native.PutUint32(header, uint32(fuseOutHeader+len(body)))
		native.PutUint32(header[4:], uint32(-int32(errno)))
		copy(header[8:], request[8:16])
		_, _ = unix.Writev(m.connection, [][]byte{header, body}) // fails if the request was withdrawn
	}
}

func (m *slowFile) answer(opcode uint32, in []byte) (out []byte, errno unix.Errno) {
	switch opcode {
	case fuseInit:
		out = make([]byte, 64)
		native.PutUint32(out, 7)
		native.PutUint32(out[4:], 31)
		native.PutUint32(out[12:], fuseBigWrites)
		native.PutUint32(out[20:], fuseMaxWrite)
	case fuseGetattr:
		out = make([]byte, 104)
		native.PutUint64(out, 3600) // seconds for which this holds
		native.PutUint64(out[16:], 1)
		native.PutUint64(out[24:], uint64(len(m.content)))
		native.PutUint32(out[76:], unix.S_IFREG|0o600)
		native.PutUint32(out[80:], 1)
	case fuseOpen:
		out = make([]byte, 16)
		native.PutUint32(out[8:], fuseDirectIO)
	case fuseRead:
		out = m.reach(in)
	case fuseWrite:
		out = make([]byte, 8)
		native.PutUint32(out, uint32(copy(m.reach(in), in[fuseWriteIn:])))
	case fuseRelease:
	default:
		errno = unix.ENOSYS
	}
	return out, errno
}

// reach sleeps for as long as a read or a write should take, and returns the bytes that the request addresses.
func (m *slowFile) reach(in []byte) []byte {
	from := min(int(native.Uint64(in[8:])), len(m.content))
	to := min(from+int(native.Uint32(in[16:])), len(m.content))
	// Go's own timers would round a small request up to a millisecond.
	left := unix.NsecToTimespec(int64(to-from) * int64(time.Second) / int64(m.bytesPerSecond))
	for errors.Is(unix.Nanosleep(&left, &left), unix.EINTR) {
		continue
	}
	return m.content[from:to]
}

// Close waits for the last user of the file to go.
func (m *slowFile) Close() error {
	select {
	case <-m.unused:
		return nil
	case <-time.After(10 * time.Second):
		return errors.New("the slow disk is still in use")
	}
}
