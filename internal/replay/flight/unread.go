package flight

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf/perf"
)

// The most bytes of segments that a stream holds, that a service does, and that wait to be sorted.
const (
	mostOfStream  = 256 << 10
	mostOfService = 2 << 20
	mostWaiting   = 16 << 20
)

// piece is a segment that may never have been read.
type piece struct {
	number uint32
	time   time.Duration
	data   []byte
}

// segments takes them from the kernel as its buffer fills. They are sorted later, once the
// notes that describe their streams have been taken.
type segments struct {
	mu      sync.Mutex
	waiting []note
	bytes   int
	missed  bool
}

func (q *segments) read(from *perf.Reader) {
	var sample perf.Record
	for from.SetDeadline(time.Now().Add(drainEvery)); ; {
		err := from.ReadInto(&sample)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			from.SetDeadline(time.Now().Add(drainEvery))
			continue
		} else if err != nil {
			return
		}
		n, ok := parseNote(sample.RawSample)
		q.mu.Lock()
		if q.missed = q.missed || sample.LostSamples > 0 || q.bytes > mostWaiting; ok && sample.LostSamples == 0 && q.bytes <= mostWaiting {
			n.data = bytes.Clone(n.data)
			q.waiting, q.bytes = append(q.waiting, n), q.bytes+len(n.data)
		}
		q.mu.Unlock()
	}
}

func (q *segments) take() (waiting []note, missed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, missed, q.waiting, q.bytes, q.missed = q.waiting, q.missed, nil, 0, false
	return waiting, missed
}

func (c *stream) hasRead(p piece) bool {
	return c.reading && int32(p.number+uint32(len(p.data))-c.read) <= 0
}

func (c *stream) unreadBytes() (sum int) {
	c.unread = slices.DeleteFunc(c.unread, c.hasRead)
	for _, p := range c.unread {
		sum += len(p.data)
	}
	return sum
}

func (s *service) addSegment(c *stream, n *note) {
	switch p := (piece{n.read, n.time, n.data}); {
	case c.muted || c.hasRead(p):
	case c.unreadBytes()+len(p.data) > mostOfStream || s.unreadBytes+len(p.data) > mostOfService:
		s.segmentLossAt = n.time
	default:
		c.unread, s.unreadBytes = append(c.unread, p), s.unreadBytes+len(p.data)
	}
}

// mayLackLateReplies reports whether segments were lost while a request of the window was unanswered.
func (s *service) mayLackLateReplies() bool {
	for _, c := range s.streams {
		if c.talk.asking && !c.muted && c.last >= s.horizon && c.talk.asked < s.segmentLossAt {
			return true
		}
	}
	return false
}
