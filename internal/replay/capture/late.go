package capture

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// Bounds on listening for replies on connections that the program has closed.
const (
	maxLate      = 256
	maxLateBytes = 16 << 20
	maxLateWait  = time.Minute
	// lateQuiet is the silence after which a late reply is taken to be whole.
	lateQuiet = 200 * time.Millisecond
)

// lateReplies keeps what a replay with a longer timeout will need. The peer gets
// the end of the stream when the program closes its socket, as it would have,
// but its reply meets no reset.
type lateReplies struct {
	listening sync.WaitGroup
	count     atomic.Int32
	stop      chan struct{}
}

func newLateReplies() *lateReplies { return &lateReplies{stop: make(chan struct{})} }

func (l *lateReplies) finish(linger time.Duration) {
	timer := time.AfterFunc(linger, func() { close(l.stop) })
	defer timer.Stop()
	l.listening.Wait()
}

func (r *capturer) closing(c *call) onReturn {
	own := r.dupIfUnread(c.Task, c.Int(c.FD), c.socket)
	if own < 0 {
		if s := c.stream; s != nil {
			r.transfer(s, recording.Event{Time: c.time, Op: recording.Closed}, nil, 0)
		}
		return nil
	}
	return func(int64) { r.takeOver(own, c.socket, c.target, nil) }
}

func (r *capturer) exiting(t *ptracer.Task) {
	if len(r.sockets.open) == 0 {
		return
	}
	for fd, link := range t.Descriptors() {
		if k := r.sockets.open[link]; k != nil {
			if own := r.dupIfUnread(t, fd, k); own >= 0 {
				r.takeOver(own, k, link, t.Process)
			}
		}
	}
}

// dupIfUnread copies a socket that has unread bytes or still owes a reply. For any other socket it
// returns -1.
func (r *capturer) dupIfUnread(t *ptracer.Task, fd int, k *socket) int {
	s := k.stream
	if s == nil || s.Internal || s.Omitted || s.ended || s.connecting || k.datagram {
		return -1
	}
	own := t.Dup(fd)
	if unread, _ := unix.IoctlGetInt(own, unix.TIOCINQ); unread > 0 || s.ready != 0 || s.awaiting && s.Role == recording.Dialed {
		return own
	}
	unix.Close(own)
	return -1
}

// takeOver records what is left in a socket that the program has closed, and listens on for a late
// reply. It does nothing if a process that is not exiting still holds the socket. It owns the
// descriptor own.
func (r *capturer) takeOver(own int, k *socket, link string, exiting *ptracer.Process) {
	for _, t := range r.tracer.Tasks {
		if t.Leads() && t.Process != exiting && t.Holds(link) {
			unix.Close(own)
			return
		}
	}
	s, now := k.stream, r.now()
	delete(r.sockets.open, link)
	arrived := s.ready
	if arrived == 0 {
		arrived = now
		if info, err := unix.GetsockoptTCPInfo(own, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			arrived = max(s.latest+1, now-time.Duration(info.Last_data_recv)*time.Millisecond)
		}
	}
	buffer, total := make([]byte, 64<<10), 0
	// drain records the bytes that have arrived, and says whether more may come.
	drain := func(at recording.Time) bool {
		for total < maxLateBytes {
			n, _, err := unix.Recvfrom(own, buffer, unix.MSG_DONTWAIT)
			if n <= 0 {
				// An end of stream that follows the capture's own shutdown says nothing of what the
				// peer would have done.
				if n == 0 && (total > 0 || at <= now) {
					r.transfer(s, recording.Event{Time: at, Op: recording.Received, Unread: true}, nil, 0)
				}
				return errors.Is(err, unix.EAGAIN)
			}
			known := min(s.peeked, n)
			s.peeked, total = s.peeked-known, total+n
			if known < n {
				r.transfer(s, recording.Event{Time: at, Op: recording.Received, Unread: true}, bytes.Clone(buffer[known:n]), 0)
			}
		}
		return false
	}
	more := drain(arrived)
	r.transfer(s, recording.Event{Time: now, Op: recording.Closed}, nil, 0)
	// An epoll set would go on reporting a socket that the capture kept open.
	l := r.sockets.late
	if !more || !s.awaiting || r.Linger == 0 || k.polled && exiting == nil || l.count.Load() >= maxLate {
		unix.Close(own)
		return
	}
	_ = unix.Shutdown(own, unix.SHUT_WR)
	_ = unix.SetNonblock(own, true)
	l.count.Add(1)
	l.listening.Go(func() {
		defer l.count.Add(-1)
		file, done := os.NewFile(uintptr(own), link), make(chan struct{})
		defer file.Close()
		defer close(done)
		go func() {
			select {
			case <-l.stop:
				file.Close()
			case <-done:
			}
		}()
		_ = file.SetReadDeadline(time.Now().Add(maxLateWait))
		if conn, err := file.SyscallConn(); err == nil {
			_ = conn.Read(func(uintptr) bool {
				more := drain(r.now())
				if total > 0 {
					_ = file.SetReadDeadline(time.Now().Add(lateQuiet))
				}
				return !more
			})
		}
	})
}
