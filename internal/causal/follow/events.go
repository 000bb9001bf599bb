package follow

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Event is one record along a path, copied out of the timeline.
type Event struct {
	// Kind is "run", "wait", "block", "connection" or "transfer".
	Kind string
	timeline.Interval
	// Time is the part of the interval that went to Cause.
	Time  time.Duration
	Cause cause.Cause
	Depth int
	// Critical is set if the causes down to it are those of the chain.
	Critical bool
	Site     Site
	Resource string
	// Other is who ended the wait, had the CPU, or owned the block request.
	Other record.Party
	// Detail is a connection's event, a block request's device, or a transfer's direction.
	Detail string
	Bytes  int
}

// Events returns at most limit of a path's events, in order of time, and how many it left
// out. Those on the chain are kept first, then the longest.
func (p *Path) Events(chain []Link, limit int) (events []Event, omitted int) {
	critical := make([]bool, len(p.Steps))
	for i := range p.Steps {
		s := &p.Steps[i]
		critical[i] = s.Depth < len(chain) && chain[s.Depth].Cause == s.Cause && (s.Parent < 0 || critical[s.Parent])
		if s.inherited != nil && s.Thread == nil && s.Actor.Thread == nil {
			continue // it is among a child span's events
		}
		e := eventOf(p.Account, s)
		e.Critical = critical[i]
		events = append(events, e)
		if s.IsWait && critical[i] && len(events) < maxWork {
			events = p.appendDuring(events, s, e)
		}
	}
	omitted = len(events) - limit
	if omitted > 0 {
		rank := func(e Event) time.Duration {
			if e.Critical {
				return e.Time + p.Account.Duration
			}
			return e.Time
		}
		slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(rank(b), rank(a)) })
		events = slices.Clone(events[:limit])
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.From, b.From) })
	return events, max(0, omitted)
}

func eventOf(a *account.Account, s *Step) Event {
	e := Event{
		Kind: "run", Interval: s.Interval, Time: s.Time, Cause: s.Cause, Depth: s.Depth,
		Site: siteOf(a, s), Resource: a.Resource(s.Kind, s.Object), Other: s.Culprit,
	}
	if s.IsWait || s.Wait.Record != nil {
		e.Kind = "wait"
	}
	return e
}

// appendDuring appends what the device or the connection did during a wait.
func (p *Path) appendDuring(events []Event, s *Step, wait Event) []Event {
	t := p.Account.Timeline
	each := func(list timeline.Records, kind string, fill func(*Event, record.Record)) {
		first := list.Search(s.From)
		for i := first; i < min(list.Len(), first+maxTransfers) && list.Time(i) <= s.To; i++ {
			e, r := wait, list.At(i)
			e.Kind, e.Interval, e.Time, e.Other = kind, timeline.Of(r), r.Duration(), record.Party{}
			fill(&e, r)
			events = append(events, e)
		}
	}
	if socket := t.Socket(s.Object); s.Kind == record.Socket && socket != nil {
		for _, end := range []*timeline.Socket{socket, socket.OtherEnd()} {
			if end != nil {
				each(end.Events(), "connection", func(e *Event, r record.Record) {
					e.Resource, e.Detail = end.Peer(), record.Connection{Record: r}.Event().String()
				})
			}
		}
	} else if s.Wait.Record != nil {
		each(t.Requests(deviceOf(s)), "block", func(e *Event, r record.Record) {
			b := record.Block{Record: r}
			e.Other, e.Detail, e.Bytes = ownerOf(t, b), b.Device(), b.Bytes()
		})
	}
	return events
}
