package follow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Survey picks events from the records themselves, whether or not any span covers them.
type Survey struct {
	// Slow is the least duration of an event that is picked for being slow, or 0 for none.
	Slow time.Duration
	// Every event is picked of these processes and their descendants: by pid, by the
	// name of the main thread, or by a cgroup's path that they are in or below.
	PIDs           []record.PID
	Names, Cgroups []string
}

// MaxSlow is the most events of one chunk that are picked for being slow: the longest.
// On a node that is starved of CPU, every thread has some.
const MaxSlow = 256

// maxAncestors bounds the walk up a process's parents, which a forged timeline can make a cycle.
const maxAncestors = 32

type surveyor struct {
	*Survey
	t       *timeline.Timeline
	chosen  map[record.PID]bool
	account account.Account
	lane    lane.Lane
	// room is the most events of the chosen processes that are kept.
	room, omitted int
	every, slow   []Event
}

// Pick returns the events among the records that a timeline has just taken, in no
// order, and how many it left out. limit bounds those of the chosen processes.
func (s *Survey) Pick(t *timeline.Timeline, records []byte, limit int) (events []Event, omitted int) {
	v := surveyor{Survey: s, t: t, chosen: map[record.PID]bool{}, room: limit}
	hasChosen := len(s.PIDs)+len(s.Names)+len(s.Cgroups) > 0
	for r, rest, err := record.Next(records); err == nil; r, rest, err = record.Next(rest) {
		if every := hasChosen && v.isChosen(r); every || s.Slow > 0 && r.Duration() >= s.Slow {
			v.consider(r, every)
		}
	}
	if over := len(v.slow) - MaxSlow; over > 0 {
		slices.SortFunc(v.slow, func(a, b Event) int { return cmp.Compare(b.Time, a.Time) })
		v.slow, v.omitted = v.slow[:MaxSlow], v.omitted+over
	}
	return slices.Concat(v.every, v.slow), v.omitted
}

// processOf returns the process that a record is about, or nil.
func (v *surveyor) processOf(r record.Record) *timeline.Process {
	if r.Type() == record.TypeConnection && r.PID() == 0 { // it happened in an interrupt, so the socket's last user stands in
		if s := v.t.Socket(record.Connection{Record: r}.Socket()); s != nil && s.Transfers().Len() > 0 {
			r = s.Transfers().At(s.Transfers().Len() - 1)
		}
	}
	return v.t.Process(r.PID(), r.End())
}

func (v *surveyor) isChosen(r record.Record) bool {
	p := v.processOf(r)
	if p == nil {
		return false
	}
	chosen, known := v.chosen[p.PID]
	for up, n := p, 0; !known && !chosen && up != nil && n < maxAncestors; up, n = v.t.Process(up.Parent, up.Started), n+1 {
		chosen = slices.Contains(v.PIDs, up.PID) || slices.Contains(v.PIDs, up.Parent) || slices.Contains(v.Names, up.Name) ||
			slices.ContainsFunc(v.Cgroups, func(path string) bool { return strings.HasPrefix(up.Cgroup()+"/", path+"/") })
	}
	v.chosen[p.PID] = chosen
	return chosen
}

func (v *surveyor) consider(r record.Record, every bool) {
	thread := v.t.Thread(r.PID(), r.TID(), r.End())
	e := Event{Interval: timeline.Of(r), Time: r.Duration(), Site: Site{CPU: -1, FD: -1}}
	if thread != nil {
		e.Site.Party = thread.Party()
	} else if p := v.processOf(r); p != nil {
		e.Site.Party = record.NewParty(p.PID, 0, p.Name)
	}
	switch r.Type() {
	case record.TypeRun, record.TypeWait:
		if thread != nil {
			v.slice(thread, r, e, every)
		}
	case record.TypeBlock:
		b := record.Block{Record: r}
		e.Kind, e.Cause, e.Other, e.Detail, e.Bytes = "block", cause.DiskIO, ownerOf(v.t, b), b.Device(), b.Bytes()
		v.keep(e, every)
	case record.TypeConnection:
		c := record.Connection{Record: r}
		e.Kind, e.Cause, e.Resource, e.Detail = "connection", connectionCauses[c.Event()], v.t.Socket(c.Socket()).Peer(), c.Event().String()
		v.keep(e, every)
	case record.TypeTransfer:
		x := record.Transfer{Record: r}
		e.Kind, e.Resource, e.Detail, e.Bytes = "transfer", v.t.Socket(x.Socket()).Peer(), "receive", max(0, x.Bytes())
		if x.IsSend() {
			e.Detail = "send"
		}
		v.keep(e, every)
	default:
	}
}

var connectionCauses = map[record.ConnectionEvent]cause.Cause{
	record.Opened: cause.NetConnect, record.Accepted: cause.NetAcceptQueue, record.Overflowed: cause.NetAcceptQueue,
	record.Resent: cause.NetRetransmit, record.Nagled: cause.NetNagle, record.WindowShut: cause.NetBackpressure,
}

// slice makes an event of each cause in a run or a wait.
func (v *surveyor) slice(thread *timeline.Thread, r record.Record, whole Event, every bool) {
	v.lane = append(v.lane[:0], lane.Piece{Interval: whole.Interval, Thread: thread, Slice: r})
	v.account.Settle(v.t, v.lane, whole.Interval, true)
	for _, entry := range v.account.Entries {
		v.keep(eventOf(&v.account, &Step{Entry: entry}), every)
	}
	whole.Kind, whole.Time = "wait", v.account.Causes[cause.Unknown]
	if r.Type() == record.TypeWait && whole.Time > 0 {
		v.keep(whole, every)
	}
}

func (v *surveyor) keep(e Event, every bool) {
	switch {
	case every && len(v.every) < v.room:
		v.every = append(v.every, e)
	case every:
		v.omitted++
	case e.Time >= v.Slow && e.Kind != "run" && !e.Cause.MayBeIdle():
		v.slow = append(v.slow, e)
	}
}
