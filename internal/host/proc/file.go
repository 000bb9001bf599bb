package proc

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

// File is an open file, as a descriptor's fdinfo shows it.
type File struct {
	Inode         uint64
	Reads, Writes bool
	// Locks are the locks held through this open file.
	Locks []Lock
	// Polled are an epoll's descriptors.
	Polled []Polled
	// Process is the process that a pidfd refers to.
	Process record.PID
}

// Polled is a descriptor in a poll, a select or an epoll.
type Polled struct {
	FD int32
	// Output is set if only room to write is asked for.
	Output bool
}

// NewPolled takes the events of poll or epoll, which number them alike.
func NewPolled(fd int32, events uint32) Polled {
	return Polled{fd, events&(unix.POLLIN|unix.POLLOUT) == unix.POLLOUT}
}

// File returns what a descriptor has open.
func (Node) File(tid record.TID, fd int32) (File, error) {
	text, err := read(path(tid, "fdinfo/"+strconv.Itoa(int(fd))))
	return parseFile(text), err
}

func parseFile(text string) (f File) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		switch fields[0] {
		case "ino:":
			f.Inode, _ = strconv.ParseUint(fields[1], 10, 64)
		case "flags:":
			if flags, err := strconv.ParseUint(fields[1], 8, 32); err == nil && flags&unix.O_PATH == 0 {
				f.Reads, f.Writes = flags&unix.O_ACCMODE != unix.O_WRONLY, flags&unix.O_ACCMODE != unix.O_RDONLY
			}
		case "Pid:":
			f.Process = record.PID(id(fields[1]))
		case "lock:":
			if lock, ok := parseLock(fields[2:]); ok {
				f.Locks = append(f.Locks, lock)
			}
		case "tfd:":
			if len(fields) >= 4 {
				fd, fdErr := strconv.ParseUint(fields[1], 10, 31)
				if events, err := strconv.ParseUint(fields[3], 16, 32); err == nil && fdErr == nil {
					f.Polled = append(f.Polled, NewPolled(int32(fd), uint32(events)))
				}
			}
		}
	}
	return f
}
