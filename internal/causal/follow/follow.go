// Package follow walks from a span's waits into the timelines of those it waited
// for, and on from theirs: the critical path.
//
// An edge needs evidence: a wake-up that the kernel saw a task make, or the other
// end of a local socket. Over the stretch of the wait, the time of whoever is at
// the edge's far end is accounted for as a span's is, and its own waits are
// followed in turn. Where the evidence ends, the time stays with the last wait.
package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// MaxDepth is the most links that a chain has.
	MaxDepth = 8
	// maxHops also counts the successive holders of one lock.
	maxHops = 64
	// maxWork bounds the slices and requests that one span's walk goes through.
	maxWork = 50_000
	// peerWork is what finding the turns of a peer's request counts for.
	peerWork = 16
	// A cause with a smaller part of the span than this is not followed.
	leastShare = 50
	// Nor is one of the many short turns that a busy loop gives to others.
	leastTurn = 256
)

// Edge is the evidence that ties a wait to whoever is at its far end.
type Edge uint8

// The kinds of evidence.
const (
	Own     Edge = iota // the span's own time
	Waker               // it ended the wait
	Socket              // it is at the other end of the connection
	Runtime             // it had the event loop
	Child               // it ran a child span on the critical path
)

func (e Edge) String() string {
	return [...]string{"span", "waker", "socket", "runtime", "child_span"}[e]
}

// Step is time that the span, or somebody whom it waited for, spent on one cause.
type Step struct {
	account.Entry
	// Actor spent the time.
	Actor lane.Actor
	// Parent is the position of the wait that the step lies in, or -1 for the span's
	// own. Depth counts the links above it.
	Parent, Depth int
	Edge          Edge

	// holder is at the far end of the step's own edge.
	holder lane.Actor
	// A spliced step is a holder's wait for the very lock: its time passes to the
	// holder before, at the same depth.
	spliced bool
	// below is the time in the steps that lie in this one, and passed the spliced part.
	below, passed time.Duration
	hops, group   int
	// told is what a child span's verdict says, for a step that comes from one.
	told *Link
}

// Path is the steps of one span. It keeps its buffers from one use to the next.
type Path struct {
	// Account is the span's.
	Account *account.Account
	// Steps have their parents before them.
	Steps []Step
	// Work counts the slices that the walk went through.
	Work int

	spans    *Spans
	trace    [16]byte
	lane     lane.Lane
	theirs   account.Account
	groups   []Group
	children []child
}

// Span is what the walk needs of one.
type Span struct {
	timeline.Interval
	Trace      [16]byte
	ID, Parent [8]byte
	// Actor is zero if it is not known, and Joined the confidence in it.
	Actor  lane.Actor
	Joined float64
}

// Walk follows the waits of a span's detailed account. others may be nil.
func (p *Path) Walk(span Span, a *account.Account, others *Spans) {
	p.Account, p.Steps, p.Work, p.spans, p.trace = a, p.Steps[:0], 0, others, span.Trace
	for i := range a.Entries {
		step := Step{Entry: a.Entries[i], Actor: span.Actor, Parent: -1}
		step.Doubt = account.Either(step.Doubt, 1-span.Joined)
		p.Steps = append(p.Steps, step)
	}
	for i := 0; i < len(p.Steps) && p.Work < maxWork; i++ {
		if s := &p.Steps[i]; s.IsWait && (s.Parent >= 0 || a.Causes[s.Cause] >= a.Duration/leastShare) {
			p.follow(i)
		}
	}
	p.inherit(span)
}

// Release drops the path's hold on a timeline.
func (p *Path) Release() {
	clear(p.Steps[:cap(p.Steps)])
	clear(p.lane[:cap(p.lane)])
	p.Account, p.spans = nil, nil
	p.theirs.Release()
}

func (p *Path) follow(i int) {
	s, t := &p.Steps[i], p.Account.Timeline
	if t.HasGap(s.Interval) {
		return
	}
	var to far
	switch s.Cause.Follow() {
	case cause.ToWaker:
		p.passOverEarlierJoins(i)
		to = p.waker(s)
	case cause.ToPeer:
		to = p.peer(s)
	case cause.ToEventLoop:
		if s.Thread != nil && s.Time >= p.Account.Duration/leastTurn && mayBeHeldUp(s.Thread, s.Interval) {
			to = far{Actor: lane.Actor{Thread: s.Thread}, edge: Runtime}
		}
	case cause.BlameDiskUser:
		s.Culprit = p.flooder(s)
	case cause.BlameQuotaUser:
		s.Culprit = p.spender(s)
	case cause.EndChain:
	}
	if to.Thread == nil {
		return
	}
	if to.edge != Runtime {
		if p.isOnPath(i, to.Actor) {
			s.Culprit = record.Party{} // they wait for each other
			return
		}
		if s.holder = to.Actor; s.Culprit.TID != to.Thread.TID {
			s.Culprit = to.Thread.Party()
		}
	}
	if !to.opaque && s.Depth < MaxDepth-1 && s.hops < maxHops {
		p.enter(i, to)
	}
}

// far is the far end of an edge.
type far struct {
	lane.Actor
	edge Edge
	// opaque is set if it is known who, and not what they were doing for us.
	opaque bool
	// serving is the socket by which they took our request, at asked, and answered
	// it at answered.
	serving         record.Object
	asked, answered record.Time
}

func (p *Path) isOnPath(i int, actor lane.Actor) bool {
	for ; i >= 0; i = p.Steps[i].Parent {
		if on := p.Steps[i].Actor; on.Thread != nil && on.Is(actor) {
			return true
		}
	}
	return false
}

// enter adds the steps that lie in the i-th.
func (p *Path) enter(i int, to far) {
	wait := p.Steps[i]
	p.lane = laneOf(p.lane, to, wait.Interval, maxWork-p.Work)
	p.Work += 1 + len(p.lane)
	if to.asked != 0 {
		p.Work += peerWork
	}
	if p.theirs.Language = ""; wait.Actor.Thread != nil && to.Thread.Process == wait.Actor.Thread.Process {
		p.theirs.Language = p.Account.Language
	}
	p.theirs.Settle(p.Account.Timeline, p.lane, wait.Interval, true)
	for j := range p.theirs.Entries {
		step := Step{Entry: p.theirs.Entries[j], Actor: to.Actor, Parent: i, Depth: wait.Depth + 1, Edge: to.edge, hops: wait.hops + 1}
		step.Doubt = account.Either(step.Doubt, wait.Doubt)
		switch {
		case isRuntimesOwn(&wait, &step), p.isAccepting(&step), isTicker(&wait, p.theirs.Entries, j):
			continue
		case isSameLock(&wait, &step):
			step.Cause, step.Depth, step.spliced = wait.Cause, wait.Depth, true
			p.Steps[i].passed += step.Time
		}
		p.Steps[i].below += step.Time
		p.Steps = append(p.Steps, step)
	}
}
