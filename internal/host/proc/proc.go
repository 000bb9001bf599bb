package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/underspan/underspan/internal/model/record"
)

// maxFile bounds a read: a list of locks, or an epoll's targets, can have any length.
const maxFile = 4 << 20

// Node is the running kernel.
type Node struct{}

func path(tid record.TID, name string) string {
	return fmt.Sprintf("/proc/%d/task/%[1]d/%s", tid, name)
}

func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile))
	return string(text), err
}

// Descriptors lists a thread's open descriptors, up to limit of them.
func (Node) Descriptors(tid record.TID, limit int) ([]int32, error) {
	dir, err := os.Open(path(tid, "fd"))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	fds := make([]int32, 0, len(names))
	for _, name := range names {
		if fd, err := strconv.ParseInt(name, 10, 32); err == nil {
			fds = append(fds, int32(fd))
		}
	}
	return fds, nil
}

// Target is what a descriptor refers to: a path, or a name like "pipe:[4211]".
func (Node) Target(tid record.TID, fd int32) (string, error) {
	return os.Readlink(path(tid, "fd/"+strconv.Itoa(int(fd))))
}
