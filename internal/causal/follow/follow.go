// Package follow walks from a span's waits into the timelines of those it waited
// for, and on from theirs: the critical path.
//
// An edge needs evidence: a wake-up that the kernel saw a task make, or the other end of a
// local socket. The awaited actor's time during the wait is accounted for as a span's is, and its
// own waits are followed in turn. Where the evidence ends, the time stays with the last wait.
package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// MaxDepth is the most links that a chain has.
	MaxDepth = 8
	// maxHops bounds the edges below a wait. Unlike links, they include the successive holders of one lock.
	maxHops = 64
	// maxWork bounds the slices and requests that one span's walk goes through.
	maxWork = 50_000
	// peerWork is how many slices it counts for to find the part of a peer's time that served a request.
	peerWork = 16
)

// Edge is the evidence that ties a wait to the actor that was awaited.
type Edge uint8

// The kinds of evidence.
const (
	Own     Edge = iota // the span's own time
	Waker               // the actor ended the wait
	Socket              // the actor has the other end of the connection
	Runtime             // the actor is the event loop that the waiter was ready for
	Child               // the actor ran a child span on the critical path
	Pool                // the actor held the connection, or is the worker, that the waiter got next
)

func (e Edge) String() string {
	return [...]string{"span", "waker", "socket", "runtime", "child_span", "pool"}[e]
}

// Step is time that the span, or an actor that it waited for, spent on one cause.
type Step struct {
	account.Entry
	// Actor spent the time.
	Actor lane.Actor
	// Parent is the position of the wait that the step lies in, or -1 for the span's
	// own. Depth counts the links above it.
	Parent, Depth int
	Edge          Edge

	// holder is the actor that the step waited for.
	holder lane.Actor
	// spliced is set if the step is a holder's wait for the same lock. Its time passes to the
	// holder before, at the same depth.
	spliced bool
	// below is the time of the steps that lie in this one, and passed is the part of that in spliced steps.
	below, passed time.Duration
	hops, group   int
	// inherited is the link of a child span's verdict that the step is made from, or nil.
	inherited *Link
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
	awaited  lane.Awaited
	theirs   account.Account // the awaited actor's
	calls    calls.Explainer // for that actor's lane
	groups   []Group
	children []child
}

// Span is the part of a joined span that the walk reads.
type Span struct {
	timeline.Interval
	Trace      [16]byte
	ID, Parent [8]byte
	// Actor is zero if it is not known, and Joined is the confidence of the join.
	Actor  lane.Actor
	Joined float64
}

// Walk follows the waits of a span's detailed account. others has the verdicts of its children, and may be nil.
func (p *Path) Walk(span Span, a *account.Account, others *Spans) {
	p.Account, p.Steps, p.Work, p.spans, p.trace = a, p.Steps[:0], 0, others, span.Trace
	for i := range a.Entries {
		step := Step{Entry: a.Entries[i], Actor: span.Actor, Parent: -1}
		step.Doubt = rule.Either(step.Doubt, 1-span.Joined)
		p.Steps = append(p.Steps, step)
	}
	for i := 0; i < len(p.Steps) && p.Work < maxWork; i++ {
		if s := &p.Steps[i]; s.IsWait && (s.Parent >= 0 || a.Causes[s.Cause] >= rule.Part(minFollowedShare, a.Duration) || s.From < span.From) {
			p.follow(i)
		}
	}
	p.inherit(span)
}

// Release drops the path's references to the timeline.
func (p *Path) Release() {
	clear(p.Steps[:cap(p.Steps)])
	clear(p.lane[:cap(p.lane)])
	p.Account, p.spans, p.awaited = nil, nil, lane.Awaited{}
	p.theirs.Release()
	p.calls.Release()
}

// follow finds who was awaited in the i-th step, and adds their steps.
func (p *Path) follow(i int) {
	s, t := &p.Steps[i], p.Account.Timeline
	if s.IsSummed || t.HasGap(s.Interval) {
		return
	}
	var to awaited
	switch s.Cause.Follow() {
	case cause.ToWaker:
		p.passOverEarlierJoins(i)
		to = p.waker(s)
	case cause.ToPeer:
		to = p.peer(s)
	case cause.ToHolders, cause.ToWorker:
		to = awaitedBy(Pool, s.Readier)
		if to.Thread == nil {
			to.Actor = s.Actor
		}
	case cause.BlamePeer:
		s.Culprit = t.Socket(s.Object).PeerParty()
	case cause.ToEventLoop:
		if s.Thread != nil && s.Time >= rule.Part(minTurnShare, p.Account.Duration) && mayBeHeldUp(s.Thread, s.Interval) {
			to = awaitedBy(Runtime, lane.Actor{Thread: s.Thread})
		}
	case cause.BlameDiskUser:
		s.Culprit = p.diskRival(s)
	case cause.BlameQuotaUser:
		s.Culprit = p.quotaRival(s)
	case cause.EndChain:
	}
	if to.Thread == nil {
		return
	}
	if to.edge != Runtime {
		if to.edge != Pool && p.isOnPath(i, to.Actor) {
			s.Culprit = record.Party{} // they wait for each other
			return
		}
		s.holder = to.Actor
		if s.Culprit.TID != to.Thread.TID {
			s.Culprit = to.Thread.Party()
		}
	}
	if !to.opaque && s.Depth < MaxDepth-1 && s.hops < maxHops {
		p.enter(i, to)
	}
}

// awaited is the actor at the far end of an edge.
type awaited struct {
	lane.Awaited
	edge Edge
	// opaque is set if it is known who was awaited, but not what they did for the waiter.
	opaque bool
	// trace is in the traceparent of the request that the waiter sent a peer, or is zero.
	trace [16]byte
}

func awaitedBy(edge Edge, actor lane.Actor) awaited {
	return awaited{Awaited: lane.Awaited{Actor: actor, IsPeer: edge == Socket, IsOwnThread: edge == Runtime}, edge: edge}
}

// isOnPath reports whether an actor has the i-th step, or any step above it.
func (p *Path) isOnPath(i int, actor lane.Actor) bool {
	for ; i >= 0; i = p.Steps[i].Parent {
		if on := p.Steps[i].Actor; on.Thread != nil && on.Is(actor) {
			return true
		}
	}
	return false
}

// enter adds the steps that an awaited actor took during the i-th.
func (p *Path) enter(i int, to awaited) {
	wait := p.Steps[i]
	// Only the language of the span's own process is known.
	p.theirs.Language = ""
	if wait.Actor.Thread != nil && to.Thread.Process == wait.Actor.Thread.Process {
		p.theirs.Language = p.Account.Language
	}
	p.lane = p.laneOf(&wait, to)
	p.Work += 1 + len(p.lane)
	if to.Asked != 0 {
		p.Work += peerWork
	}
	p.theirs.Settle(p.Account.Timeline, p.lane, wait.Interval, true)
	for j := range p.theirs.Entries {
		step := Step{Entry: p.theirs.Entries[j], Actor: to.Actor, Parent: i, Depth: wait.Depth + 1, Edge: to.edge, hops: wait.hops + 1}
		step.Doubt = rule.Either(step.Doubt, wait.Doubt)
		switch {
		case isRuntimesOwn(&wait, &step), p.awaitsNextRequest(&wait, &step), isTicker(&wait, p.theirs.Entries, j):
			continue
		case isSameLock(&wait, &step):
			step.Cause, step.Depth, step.spliced = wait.Cause, wait.Depth, true
			p.Steps[i].passed += step.Time
		}
		p.Steps[i].below += step.Time
		p.Steps = append(p.Steps, step)
	}
}

// laneOf returns what an awaited actor did during a wait.
func (p *Path) laneOf(wait *Step, to awaited) lane.Lane {
	set := registry.Of(to.Thread.Process, p.theirs.Language)
	of := func(buffer lane.Lane, a lane.Awaited, during timeline.Interval) lane.Lane {
		p.awaited = a
		return set.AwaitedLane(buffer, &p.awaited, during, maxWork-p.Work)
	}
	if wait.Cause.Follow() == cause.ToHolders {
		return calls.Held(p.lane[:0], p.Account.Timeline.Socket(wait.Object), wait.Interval, func(l lane.Lane, holder lane.Actor, during timeline.Interval) lane.Lane {
			return append(l, of(nil, lane.Awaited{Actor: holder}, during)...)
		})
	}
	l := of(p.lane, to.Awaited, wait.Interval)
	if to.Serving == 0 || to.Answered == 0 || wait.Time < minServedWait {
		return l
	}
	// A peer's own calls say what it awaited, if it handed the request on.
	served := calls.Request{Process: to.Thread.Process, Inbound: to.Serving, OnLoop: to.Task == 0 && to.Thread.UsesEpoll}
	served.Span = calls.Span{Interval: timeline.Interval{From: to.Asked, To: to.Answered}, Trace: to.trace, Actor: to.Actor}
	if served.From == 0 {
		served.From = wait.From
	}
	return p.calls.Explain(l, served).Clip(wait.Interval)
}
