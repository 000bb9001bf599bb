package capture

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// stdio knows the standard streams by their links, whatever descriptors they move to.
type stdio struct {
	links, names [3]string
	streams      [3]*stream
	inherited    map[string]bool
}

func (s *stdio) describe(h *recording.Header) {
	for fd := range s.links {
		s.links[fd], _ = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	}
	if info, err := os.Stat(s.links[0]); err == nil && (info.Mode().IsRegular() && ptracer.Classify(s.links[0]) == ptracer.Ordinary || s.links[0] == os.DevNull) {
		h.StdinPath, s.links[0] = s.links[0], ""
		h.StdinOffset, _ = unix.Seek(0, 0, unix.SEEK_CUR)
	}
	for fd, link := range s.links {
		s.names[fd] = recording.StandardNames[slices.Index(s.links[:], link)]
	}
	h.Stdio, s.inherited = s.names[:], map[string]bool{}
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			link, _ := os.Readlink("/proc/self/fd/" + entry.Name())
			s.inherited[link] = link != os.DevNull
		}
	}
}

func (r *capturer) openStdio() {
	for fd, name := range recording.StandardNames {
		r.stdio.streams[fd] = r.newStream(&recording.Stream{Role: recording.Standard, Name: name})
	}
}

// find returns the name of a call's target and, if it is a standard stream that
// the call can read or write, the stream.
func (s *stdio) find(c *call) (string, *stream, bool) {
	fd := slices.Index(s.links[:], c.target)
	if fd < 0 || c.target == os.DevNull && !sharesFile(c, 1) && !sharesFile(c, 2) {
		return c.target, nil, false
	}
	if c.Kind == ptracer.Write || c.Kind == ptracer.Sendfile {
		if out := slices.Index(s.links[1:], c.target); out >= 0 {
			return s.names[fd], s.streams[1+out], true
		}
	} else if fd == 0 {
		return s.names[fd], s.streams[0], true
	}
	return s.names[fd], nil, true
}

// nextWriter is called when a task has left a call or has ended. If the task was writing to a
// standard stream, the next writer starts.
func (r *capturer) nextWriter(t *ptracer.Task) {
	for _, s := range r.stdio.streams {
		if i := slices.Index(s.writers, t); i >= 0 {
			s.writers = slices.Delete(s.writers, i, i+1)
			if i == 0 && len(s.writers) > 0 {
				r.begin(s.writers[0])
			}
		}
	}
}

// sharesFile says whether a call's descriptor is the same open file as one of this process's. It
// tells an inherited /dev/null from one that the program opened.
func sharesFile(c *call, own uintptr) bool {
	order, _, errno := unix.RawSyscall6(unix.SYS_KCMP, uintptr(os.Getpid()), uintptr(c.Task.ID), 0, own, uintptr(c.Int(c.FD)), 0)
	return order == 0 || errno != 0 && c.Int(c.FD) == int(own)
}
