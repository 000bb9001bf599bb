package capture

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
)

// proxy makes a plain TCP read or write for the program, if it need not wait.
// That is cheaper than stopping the program again for the result.
func (r *capturer) proxy(c *call) (result int64, done bool) {
	s := c.stream
	if s == nil || c.socket == nil || c.socket.datagram || s.connecting || !ptracer.Endpoint(s.Peer).IsValid() ||
		c.Kind != ptracer.Read && c.Kind != ptracer.Write || c.Layout > ptracer.Vector || c.Offset != 0 ||
		c.Arg(c.Address) != 0 || c.Int(c.Flags)&^(unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT) != 0 {
		return 0, false
	}
	room := c.Room()
	if room == 0 || room > len(r.scratch) {
		return 0, false
	}
	c.Task.Borrow(c.Int(c.FD), func(own int) {
		if flags, _ := unix.FcntlInt(uintptr(own), unix.F_GETFL, 0); flags&unix.O_NONBLOCK == 0 {
			return
		}
		var n int
		var err error
		if c.Kind == ptracer.Read {
			n, err = unix.Read(own, r.scratch[:room])
			if n > 0 {
				c.Scatter(r.scratch[:n])
				c.moved = append(c.moved, r.scratch[:n]...)
			}
		} else {
			c.moved = c.Gather(0, room)
			if len(c.moved) < room {
				return
			}
			n, err = unix.SendmsgN(own, c.moved, nil, nil, unix.MSG_NOSIGNAL)
		}
		// EPIPE comes with a signal, and comes again when the program tries.
		if errno := unix.Errno(0); errors.As(err, &errno) {
			result, done = ptracer.Failure(errno), errno != unix.EPIPE && errno != unix.EINTR
		} else {
			result, done = int64(n), true
		}
	})
	c.proxied = done
	return result, done
}

// bytes returns the bytes that a call has read or written.
func (c *call) bytes(result int64) []byte {
	if c.proxied {
		return c.moved[:max(0, result)]
	}
	return c.Gather(0, int(result))
}
