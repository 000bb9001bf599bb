package proc

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrNotRegular is Reopen's answer for a directory, a device, a FIFO or a socket.
var ErrNotRegular = errors.New("not a regular file")

// Undeleted drops the mark that the kernel adds to the path of a deleted file.
func Undeleted(path string) string { return strings.TrimSuffix(path, " (deleted)") }

// Executable returns the path from which a process's program was run, even if the file has
// been deleted since.
func Executable(pid int) (string, error) {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return Undeleted(path), err
}

// DescriptorPath is a path that leads to one of our open files, whatever has become of its name.
func DescriptorPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// OpenIn opens a path as a process with that root directory would: no link leads out of
// root. The error is the bare errno.
func OpenIn(root *os.File, path string, flags uint64) (*os.File, error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(int(root.Fd()), path, &how)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Reopen opens for reading the file that an O_PATH handle refers to, if it is a regular
// one: opening a device or a FIFO has effects, or blocks. The caller closes both.
func Reopen(handle *os.File) (*os.File, error) {
	if info, err := handle.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	return os.Open(DescriptorPath(handle))
}

// OpenRegular opens a path for reading if it leads to a regular file.
func OpenRegular(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	handle := os.NewFile(uintptr(fd), path)
	defer handle.Close()
	return Reopen(handle)
}

// OpenMapped opens the very file of a mapping, even if it has been deleted or replaced.
// That takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN.
func OpenMapped(pid int, m Mapping) (*os.File, error) {
	return OpenRegular(fmt.Sprintf("/proc/%d/map_files/%x-%x", pid, m.Start, m.End))
}
