package engine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
)

// maxOutput is how much of each output is kept to compare.
const maxOutput = 256 << 20

// stdio gives the program pipes, so that it never holds a file of the host's.
type stdio struct {
	links   [3]string
	input   *peerConn
	written [3][]byte
	// outputs has the engine's own descriptors, to which it passes the program's output.
	outputs [3]int
	// failures has the error that each output ended with, and after how many bytes.
	failures [3]struct{ after, errno int }
}

func (s *stdio) find(link string) int { return slices.Index(s.links[:], link) }

func (e *engine) openStdio() (fds [3]uintptr, err error) {
	e.stdio.outputs = [3]int{1: unix.Stdout, 2: unix.Stderr}
	for fd := range fds {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return fds, err
		}
		_ = unix.Fchown(ends[0], e.UID, e.GID) // for /dev/stdout
		e.stdio.links[fd], _ = os.Readlink("/proc/self/fd/" + strconv.Itoa(ends[0]))
		fds[fd] = uintptr(ends[min(fd, 1)])
		if fd == 0 {
			_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, 1<<20)
			_ = unix.SetNonblock(ends[1], true)
			e.stdio.input = &peerConn{fd: ends[1], name: "stdin", role: recording.Standard}
		}
	}
	for _, c := range e.Conversations {
		if fd := slices.Index(recording.StandardNames[:], c.Name); c.Role == recording.Standard && fd == 0 {
			e.begin(e.stdio.input, newConversation(c), 0)
		} else if c.Role == recording.Standard && fd > 0 && len(c.Events) > 0 {
			e.stdio.failures[fd].after, e.stdio.failures[fd].errno = len(e.Output(c.Name)), c.Events[len(c.Events)-1].Errno
		}
	}
	if e.StdinPath != "" {
		file, err := unix.Open(e.StdinPath, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if why := e.files.placeholders[e.StdinPath]; err != nil || why != "" {
			return fds, fmt.Errorf("cannot open standard input, %s: %w", e.StdinPath, errors.Join(err, errors.New(why)))
		}
		_, _ = unix.Seek(file, e.StdinOffset, unix.SEEK_SET)
		fds[0] = uintptr(file)
	}
	return fds, nil
}

func (e *engine) writeStandard(c *call) {
	kept, data := c.standard, c.payload(1<<30)
	if e.Stdio[1] == e.Stdio[2] {
		kept = 1
	}
	if failure := e.stdio.failures[kept]; failure.errno != 0 && e.onScript {
		data = data[:min(len(data), failure.after-len(e.stdio.written[kept]))]
		if len(data) == 0 {
			c.fail(unix.Errno(failure.errno))
			return
		}
	}
	e.stdio.written[kept] = append(e.stdio.written[kept], data[:min(len(data), maxOutput-len(e.stdio.written[kept]))]...)
	out := e.stdio.outputs[c.standard]
	for rest := data; len(rest) > 0; {
		if n, err := unix.Write(out, rest); err == nil {
			rest = rest[n:]
		} else if errors.Is(err, unix.EAGAIN) {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(out), Events: unix.POLLOUT}}, -1)
		} else if !errors.Is(err, unix.EINTR) {
			break // a reader of the engine's output that has left is no concern of the program's
		}
	}
	c.wrote(len(data))
}
