package flight

import (
	"bytes"
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/wire"
)

// snapshot is a window as records, which share no memory with the window. Their times count from
// the window's start.
type snapshot struct {
	records []recording.Record
	streams int
	dialed  map[netip.Addr]bool
}

func (p *snapshot) open(s recording.Stream) *recording.Stream {
	p.streams++
	s.ID, p.records = p.streams, append(p.records, &s)
	if s.Role == recording.Dialed {
		p.dialed[ptracer.Endpoint(s.Peer).Addr()] = true
	}
	return &s
}

func (p *snapshot) event(s *recording.Stream, e recording.Event) {
	e.Stream, e.Data = s.ID, bytes.Clone(e.Data) // a redactor writes to it
	p.records = append(p.records, &e)
}

func (p *snapshot) note(text string) { p.records = append(p.records, &recording.Note{Text: text}) }

// ownClients returns the addresses from which the service connects. What it accepts from one of
// them is a call to itself, which a replay will make again.
func (s *service) ownClients() map[netip.AddrPort]bool {
	own := map[netip.AddrPort]bool{}
	for _, c := range s.streams {
		if c.Role == recording.Dialed && c.tcp {
			own[ptracer.Endpoint(c.Local)] = true
		}
	}
	return own
}

func (s *service) snapshot() *snapshot {
	p, opened := &snapshot{dialed: map[netip.Addr]bool{}}, map[*stream]*recording.Stream{}
	own := s.ownClients()
	for _, e := range s.events[s.first:] {
		c := e.stream
		if c.ignored || e.time < s.windowStart || c.Role == recording.Accepted && own[ptracer.Endpoint(c.Peer)] {
			continue
		}
		if opened[c] == nil {
			about := c.Stream
			about.Time, about.Pending = max(0, c.Time-s.windowStart), c.tcp
			if !c.fresh || c.Time < s.windowStart {
				about.Time, about.Midway = e.time-s.windowStart, true
			}
			opened[c] = p.open(about)
		}
		p.event(opened[c], recording.Event{Time: e.time - s.windowStart, Op: e.op, Data: e.data, Errno: int(e.errno)})
	}
	limitations := maps.Clone(s.limitations)
	for _, c := range s.streams {
		s.catchUp(c)
		if opened[c] != nil {
			if c.mayLackLogin && limitations[c.Name] == "" {
				limitations[c.Name] = "the service connected to " + c.Name + " while the recorder was not running, so its login may be missing"
			}
			p.addUnread(c, opened[c], s.windowStart)
		} else if c.fresh && c.last == 0 && c.Time >= s.windowStart && !c.ignored && !c.Omitted { // its connect has had no answer
			about := c.Stream
			about.Time, about.Pending = c.Time-s.windowStart, true
			p.open(about)
		}
	}
	p.addPrior(s)
	for _, name := range slices.Sorted(maps.Keys(s.telemetry)) {
		p.open(recording.Stream{Role: recording.Dialed, Name: name, Peer: s.telemetry[name], Telemetry: true})
	}
	for _, name := range slices.Sorted(maps.Keys(limitations)) {
		p.note(limitations[name])
	}
	return p
}

// addUnread adds what reached a socket after the last byte that the service read from it.
func (p *snapshot) addUnread(c *stream, to *recording.Stream, start time.Duration) {
	pieces := slices.Clone(c.unread)
	if len(pieces) == 0 {
		return
	}
	next := pieces[0].sequence
	if c.reading {
		next = c.read
	}
	slices.SortStableFunc(pieces, func(a, b unreadSegment) int { return cmp.Compare(int32(a.sequence-next), int32(b.sequence-next)) })
	for _, piece := range pieces {
		if had := int(int32(next - piece.sequence)); had >= 0 && had < len(piece.data) {
			p.event(to, recording.Event{Time: piece.time - start, Op: recording.Received, Data: piece.data[had:], Unread: true})
			next = piece.sequence + uint32(len(piece.data))
		}
	}
}

// addPrior makes a stream of each prior exchange, at its own time before the window.
func (p *snapshot) addPrior(s *service) {
	postgres := map[string]exchange{}
	for _, x := range s.prior.all(s.streams) {
		reusable := x.isReusable()
		if !reusable && x.asked >= s.windowStart {
			continue // the window has this exchange
		}
		at := x.asked - s.windowStart
		stream := p.open(recording.Stream{Time: at, Role: recording.Dialed, Name: x.name, Local: x.local, Peer: x.peer, Midway: len(x.request) > 0, Reusable: reusable})
		if len(x.request) > 0 {
			p.event(stream, recording.Event{Time: at, Op: recording.Sent, Data: x.request})
		}
		p.event(stream, recording.Event{Time: max(at, x.replied-s.windowStart), Op: recording.Received, Data: x.reply})
		if reusable && len(x.request) > 0 && x.request[0] == 0 {
			postgres[x.name] = x
		}
	}
	for name, x := range postgres {
		p.event(p.open(recording.Stream{Role: recording.Dialed, Name: name, Peer: x.peer, Midway: true, Reusable: true}), recording.Event{Op: recording.Sent, Data: wire.PostgresGoodbye})
	}
}
