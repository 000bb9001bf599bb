package flight

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/wire"
)

// eventCost is what an event takes of a window's bytes, beside its data.
const eventCost = 80

// maxLimitations bounds the peers that a service notes a limitation or telemetry for.
const maxLimitations = 256

// maxStreams bounds the streams of a service that are open, or have events in its window.
const maxStreams = 1 << 15

// service is a process and its descendants. Its times are the kernel's.
type service struct {
	pid     uint32
	program *program
	// events is the window, in the order of the kernel's records. The events before first are gone.
	events []event
	first  int
	bytes  int
	// windowStart is the time from which the window has every event. lossAt is when a record was
	// last lost.
	windowStart, lossAt time.Duration
	// resumedAt is when the last pause in the service's life ended, or 0.
	resumedAt time.Duration
	streams   map[uint64]*stream
	prior     *priorExchanges
	hosts     *hosts
	// limitations say, by peer, what a replay cannot do.
	limitations map[string]string
	// telemetry has the peers that are sent OTLP.
	telemetry map[string][]byte
	// starting is set from the service's exec until it first serves a client. sawStart is set if
	// that exec was seen.
	starting, sawStart bool
	// unreadBytes is the size of the segments that the streams hold. segmentLossAt is when a
	// segment was last lost.
	unreadBytes   int
	segmentLossAt time.Duration
}

type event struct {
	stream *stream
	time   time.Duration
	data   []byte
	errno  int32
	op     recording.Op
}

// stream is a connection. Its events in the window keep it alive after it has left service.streams.
type stream struct {
	recording.Stream // with the time of its connect, if that was seen
	cookie           uint64
	tcp, fresh       bool
	// last is the time of the stream's latest event, and seen is the time of its latest kernel
	// record.
	last, seen time.Duration
	// written and read are the sequence numbers that its events have reached.
	written, read    uint32
	writing, reading bool
	// overtaking has the events that were received after a send whose own record has yet to come:
	// the reply can overtake a sender that is preempted as it leaves the call.
	overtaking []event
	// unread has segments that may never have been read.
	unread  []unreadSegment
	login   wire.Login
	turn    turnState
	ignored bool
	begun   bool
	// mayLackLogin is set if the service connected unseen, as in a pause, and not for HTTP.
	mayLackLogin bool
}

func newService(pid uint32, now time.Duration) *service {
	return &service{
		pid: pid, windowStart: now, lossAt: -1, streams: map[uint64]*stream{}, prior: newPriorExchanges(), hosts: newHosts(),
		limitations: map[string]string{}, telemetry: map[string][]byte{},
	}
}

func (s *service) addLimitation(c *stream, format string, args ...any) {
	if len(s.limitations) < maxLimitations {
		s.limitations[c.Name] = fmt.Sprintf(format, args...)
	}
}

func (s *service) take(n *kernelRecord) {
	c := s.streams[n.stream]
	n.time = max(n.time, s.resumedAt) // a receive may have the arrival time of bytes that were read in the pause
	switch {
	case n.flags&isDatagram != 0:
		s.hosts.learn(n.data)
	case n.kind == described:
		s.describe(c, n)
	case c == nil:
		if n.kind != closed {
			s.lossAt = n.time
		}
	case n.kind == connected:
		c.written, c.writing = n.written, true
		s.add(c, event{time: n.time, op: recording.Connected, errno: int32(-n.result)})
	case n.kind == closed && (c.ignored || c.Omitted):
		delete(s.streams, n.stream)
	case n.kind == closed:
		s.add(c, event{time: n.time, op: recording.Closed})
	case n.kind == sent || n.kind == received:
		s.transfer(c, n)
	}
}

func (s *service) describe(c *stream, n *kernelRecord) {
	if c == nil && len(s.streams) >= maxStreams {
		s.lossAt = n.time
		return
	} else if c == nil {
		c = &stream{cookie: n.stream, tcp: n.flags&isTCP != 0, fresh: n.flags&isFirst != 0 && n.flags&isConnected != 0}
		// Every connect of a service that was recorded from its start, with no pause, has been seen.
		sawAll := s.sawStart && s.resumedAt == 0
		if c.tcp && sawAll && n.flags&isConnected == 0 {
			n.flags &^= isDialed
		}
		c.Time, c.Omitted = n.time, n.flags&isOmitted != 0
		c.Local, c.Peer = n.addresses()
		c.Role, c.Name = recording.Accepted, ptracer.AddressName(c.Local)
		if n.flags&isDialed != 0 {
			c.Role, c.Name = recording.Dialed, ptracer.AddressName(c.Peer)
		}
		c.turn.fromStart = c.fresh || !c.tcp && sawAll && n.flags&isFirst != 0
		c.mayLackLogin = s.resumedAt != 0 && c.Role == recording.Dialed && c.tcp && !c.fresh && n.flags&isFirst != 0
		s.streams[n.stream] = c
		if c.Omitted {
			s.addLimitation(c, "a rule left out the traffic of %s", c.Name)
		}
	} else if c.tcp {
		c.Local, _ = n.addresses()
	}
	c.seen = n.time
}

func (s *service) transfer(c *stream, n *kernelRecord) {
	e := event{time: n.time, op: recording.Received, errno: int32(max(0, -n.result))}
	c.seen = n.time
	if n.kind == sent {
		e.op = recording.Sent
	}
	if c.tcp && n.result > 0 && !c.advance(n) {
		s.lossAt = n.time
	}
	if n.result > 0 && !s.filter(c, n) {
		return
	}
	e.data = bytes.Clone(n.data)
	if n.kind == sent && len(c.overtaking) > 0 {
		e.time = min(e.time, c.overtaking[0].time-1)
		s.keep(c, e)
		s.prior.take(c, e, s.starting)
		return
	}
	if n.kind == received && c.tcp && c.writing && int32(n.written-c.written) > 0 && len(c.overtaking) < 64 && len(e.data) > 0 {
		e.time = max(e.time, c.last+2)
		c.overtaking, c.last = append(c.overtaking, e), e.time
		s.keep(c, e)
		return
	}
	s.add(c, e)
}

// advance reports whether a record's bytes follow the stream's earlier bytes without a hole.
func (c *stream) advance(n *kernelRecord) (whole bool) {
	at, known, to := &c.read, &c.reading, n.read
	if n.kind == sent {
		at, known, to = &c.written, &c.writing, n.written
	}
	// The end of the peer's stream takes a sequence number too, and may be read with the last
	// bytes.
	skipped := to - uint32(n.result) - *at
	whole, *at, *known = !*known || skipped == 0 || skipped == 1 && n.kind == received, to, true
	return whole
}

// filter reports whether a record's bytes are kept, and may change them.
func (s *service) filter(c *stream, n *kernelRecord) bool {
	if n.flags&isOpaque != 0 {
		// What a service answers is only compared, so it may have holes.
		n.data = []byte("(a file)")
		if c.Role == recording.Accepted && n.kind == sent {
			return !c.ignored
		}
		s.addLimitation(c, "some traffic of %s did not pass through the program's memory, as with sendfile or io_uring, and is missing", c.Name)
		return false
	}
	asks := (n.kind == sent) == (c.Role == recording.Dialed)
	if asks && !c.begun {
		c.begun = true
		c.mayLackLogin = c.mayLackLogin && !wire.IsHTTP(n.data)
		if wire.Stateful(n.data) != "" {
			c.ignored = true
			s.addLimitation(c, "the traffic of %s is %s, which a fresh process cannot take up", c.Name, wire.Stateful(n.data))
		} else if c.Role == recording.Dialed && wire.IsTelemetry(n.data) && len(s.telemetry) < maxLimitations {
			c.ignored, s.telemetry[c.Name] = true, c.Peer
		}
	}
	switch {
	case c.ignored:
		return false
	case c.Role == recording.Accepted:
		s.starting = false
		return true
	case asks:
		// PostgreSQL's TLS begins after a question in the clear.
		c.begun = len(n.data) != 8 || !wire.IsSetUp(n.data)
		return c.login.Sent(n.data)
	}
	n.data = c.login.Received(n.data)
	return len(n.data) > 0
}

// add takes an event that comes after all of its stream's others.
func (s *service) add(c *stream, e event) {
	if c.ignored || c.Omitted {
		return
	}
	s.catchUp(c)
	e.time = max(e.time, c.last+1)
	c.last, c.seen = e.time, max(c.seen, e.time)
	s.keep(c, e)
	s.prior.take(c, e, s.starting)
}

func (s *service) catchUp(c *stream) {
	for _, e := range c.overtaking {
		s.prior.take(c, e, s.starting)
	}
	c.overtaking = nil
}

func (s *service) keep(c *stream, e event) {
	e.stream = c
	s.events, s.bytes = append(s.events, e), s.bytes+eventCost+len(e.data)
}

// trim drops what began before a time, and then what does not fit.
func (s *service) trim(oldest time.Duration, limit int) {
	for ; s.first < len(s.events) && (s.events[s.first].time < oldest || s.bytes > limit); s.first++ {
		e := &s.events[s.first]
		s.bytes, s.windowStart = s.bytes-eventCost-len(e.data), max(s.windowStart, e.time+1)
		if e.op == recording.Closed && e.stream.last == e.time {
			s.catchUp(e.stream)
			s.prior.finish(e.stream)
			delete(s.streams, e.stream.cookie)
		}
		*e = event{}
	}
	s.windowStart = max(s.windowStart, oldest)
	if s.first > len(s.events)/2 {
		s.events, s.first = slices.Delete(s.events, 0, s.first), 0
	}
}

// forget drops the streams that have been idle since a time. The kernel describes them again.
func (s *service) forget(idle time.Duration) {
	s.unreadBytes = 0
	maps.DeleteFunc(s.streams, func(_ uint64, c *stream) bool {
		s.unreadBytes += c.unreadBytes()
		if c.seen < idle {
			s.catchUp(c)
			s.prior.finish(c)
		}
		return c.seen < idle
	})
}
