package capture

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// epollKey names an entry of an epoll set by the data that its events carry.
type epollKey struct {
	process, set int
	data         uint64
}

type epollEntry struct {
	fd   int
	link string
}

const (
	epollEventSize = 12
	pollFDSize     = 8
	readable       = unix.POLLIN | unix.POLLHUP | unix.POLLERR | unix.POLLRDHUP
)

func (s *sockets) watch(c *call) {
	t, fd := c.Task, c.Int(3)
	link := t.Link(fd)
	if k := s.open[link]; k != nil {
		k.polled = c.Int(2) != unix.EPOLL_CTL_DEL
	}
	if c.Int(2) != unix.EPOLL_CTL_DEL {
		s.watched[epollKey{t.Process.ID, c.Int(1), t.Word(c.Arg(4) + 4)}] = epollEntry{fd, link}
	}
}

func hasInput(t *ptracer.Task, fd int) (has bool) {
	t.Borrow(fd, func(own int) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(own), Events: readable}}, 0)
		has = n > 0
	})
	return has
}

// ready notes which streams a poll reported, and returns the time. A replay
// must make them ready then, and not when they were read.
func (r *capturer) ready(c *call, count int) recording.Time {
	t, now := c.Task, r.now()
	report := func(fd int, link string, events int) {
		var s *stream
		if k := r.sockets.open[link]; k != nil {
			s = k.stream
			if k.address != nil && k.ready == 0 {
				k.ready = now
			}
		} else if link == r.stdio.links[0] {
			s = r.stdio.streams[0]
		}
		if s == nil {
			return
		}
		if s.connecting {
			if _, peer := t.Addresses(fd); peer != nil {
				r.recordConnect(s, now, 0)
			}
		}
		// Another thread may have read it all since the poll saw it.
		if (s.connecting || events&readable != 0) && s.ready == 0 && (s.read < c.time || hasInput(t, fd)) {
			s.ready = now
		}
	}
	switch c.Kind {
	case ptracer.Epoll:
		for events := t.Read(c.Arg(2), count*epollEventSize); len(events) >= epollEventSize; events = events[epollEventSize:] {
			if w, ok := r.sockets.watched[epollKey{t.Process.ID, c.Int(1), binary.LittleEndian.Uint64(events[4:])}]; ok {
				report(w.fd, w.link, int(ptracer.Int32(events)))
			}
		}
	case ptracer.Poll:
		for fds := t.Read(c.Arg(1), c.Int(2)*pollFDSize); len(fds) >= pollFDSize; fds = fds[pollFDSize:] {
			if fd, events := int(ptracer.Int32(fds)), binary.LittleEndian.Uint16(fds[6:]); events != 0 {
				report(fd, t.Link(fd), int(events))
			}
		}
	default:
		for i, events := range []int{unix.POLLIN, unix.POLLOUT} {
			set := t.Read(c.Args[1+i], (min(c.Int(1), 1<<20)+7)/8)
			for fd := range 8 * len(set) {
				if set[fd/8]>>(fd%8)&1 != 0 {
					report(fd, t.Link(fd), events)
				}
			}
		}
	}
	return now
}
