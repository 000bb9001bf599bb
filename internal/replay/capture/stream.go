package capture

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

type stream struct {
	*recording.Stream
	// ready is when a poll first reported what has yet to be read.
	ready recording.Time
	// latest is the time of the last event.
	latest recording.Time
	// read is when the last read returned.
	read recording.Time
	// peeked counts the bytes that are recorded and still in the socket.
	peeked                      int
	connecting, awaiting, ended bool
	// writers has the task that is writing to a standard stream, and then the tasks that wait to.
	writers []*ptracer.Task
}

func (r *capturer) newStream(s *recording.Stream) *stream {
	r.streams++
	s.ID = r.streams
	if port := func(address []byte) bool { return slices.Contains(r.OmitPorts, int(ptracer.Endpoint(address).Port())) }; port(s.Peer) || port(s.Local) {
		s.Omitted = true
	}
	r.emit(s)
	return &stream{Stream: s}
}

// transfer records a read or write, in as many events as it needs.
func (r *capturer) transfer(s *stream, e recording.Event, data []byte, result int64) {
	if ptracer.Interrupted(result) || s.Internal || s.Omitted {
		return
	}
	e.Stream, e.Errno = s.ID, int(max(0, -result))
	for {
		piece, n := e, min(len(data), recording.MaxData)
		piece.Data, data = data[:n], data[n:]
		piece.Full = e.Full && len(data) == 0
		r.emit(&piece)
		e.Offset += int64(n)
		if len(data) == 0 {
			return
		}
	}
}

// isMisuse says whether a call failed by the program's own mistake. The kernel fails it again in a
// replay, so it needs no record.
func isMisuse(result int64) bool {
	return slices.Contains([]unix.Errno{unix.EFAULT, unix.EINVAL, unix.EBADF, unix.ENOTCONN, unix.ENOTSOCK, unix.ESPIPE}, unix.Errno(-result))
}

func (r *capturer) receive(c *call) onReturn {
	s, room, flags := c.stream, c.AddressRoom(), c.Int(c.Flags)
	if s.Internal || flags&unix.MSG_ERRQUEUE != 0 {
		return nil
	}
	return func(result int64) {
		e := recording.Event{Time: s.ready, Op: recording.Received}
		s.ready, s.read = 0, r.now()
		if ptracer.Interrupted(result) || result == ptracer.Failure(unix.EAGAIN) || isMisuse(result) || result == 0 && (s.ended || !c.proxied && c.Room() == 0) {
			return
		}
		if e.Time == 0 {
			// These bytes may answer what another thread has sent since the call began.
			e.Time = c.time
			if s.latest > c.time || !c.proxied && c.Blocks() {
				e.Time = s.read
			}
		}
		r.recordConnect(s, e.Time, result)
		data := c.bytes(result)
		if s.Role == recording.Datagram {
			if flags&unix.MSG_PEEK != 0 && result >= 0 {
				s.ready = e.Time
				return
			}
			e.From = c.Source(room)
		} else if len(data) > 0 {
			known := min(s.peeked, len(data))
			s.peeked -= known
			if flags&unix.MSG_PEEK != 0 {
				s.peeked += len(data)
			}
			data = data[known:]
			if len(data) == 0 {
				return
			}
		} else {
			s.ended = true
		}
		if result >= 0 && c.PassedDescriptors() {
			r.note("the program received descriptors from %s, which cannot be replayed", s.Name)
		}
		s.awaiting, s.latest = false, max(s.latest, e.Time)
		r.transfer(s, e, data, result)
	}
}

func (r *capturer) write(c *call) onReturn {
	if k := c.socket; k != nil && k.datagram && k.stream == nil {
		r.attach(c, recording.Datagram, c.Destination(), nil)
	}
	s := c.stream
	if s == nil || s.Internal {
		return nil
	}
	room := 0
	s.latest = max(s.latest, c.time)
	if c.Kind == ptracer.Write {
		room = c.Room()
	}
	return func(result int64) {
		full := result == ptracer.Failure(unix.EAGAIN)
		if ptracer.Interrupted(result) || isMisuse(result) || full && (s.connecting || c.standard) || result == 0 {
			return
		}
		if r.recordConnect(s, c.time, result) && result < 0 {
			return
		}
		e := recording.Event{Time: c.time, Op: recording.Sent, Full: full}
		s.awaiting = true
		switch {
		case full:
			r.transfer(s, e, nil, 0)
		case result < 0:
			r.transfer(s, e, nil, result)
		case c.Kind == ptracer.Sendfile:
			r.transfer(s, e, c.FileBytes(-result, int(result)), result)
		case c.Layout == ptracer.Messages:
			for i := range int(result) {
				r.transfer(s, e, c.Gather(i, recording.MaxData), result)
			}
		default:
			e.Full = int(result) < room
			r.transfer(s, e, c.bytes(result), result)
		}
	}
}

// recordConnect records the outcome of a pending connect, which a later call has shown. It says
// whether the connect was pending.
func (r *capturer) recordConnect(s *stream, at recording.Time, result int64) bool {
	if !s.connecting {
		return false
	}
	s.connecting, s.ended = false, result < 0
	r.emit(&recording.Event{Stream: s.ID, Time: at, Op: recording.Connected, Errno: int(max(0, -result))})
	return true
}
