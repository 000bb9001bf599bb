package calls

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// isOpen reports whether a piece is a wait that may stand for any other: one on a futex, a lock or a channel.
func isOpen(p *lane.Piece) bool {
	switch {
	case p.Slice != nil:
		return p.IsOnFutex() && !isPause(p)
	case p.Rule.Cause() != cause.Unknown:
		return false
	}
	return p.Park == record.ParkChannel || p.Park == record.ParkLock || p.Park == record.ParkNetwork && p.Socket == 0
}

// isPause reports whether a garbage collector that stops the world ended a piece, a thread's wait.
func isPause(p *lane.Piece) bool {
	return p.Duration() >= minWait && registry.RoleOf(wakerOf(p).Thread) == runtimes.StopsTheWorld
}

// isInferred is isOpen, and also holds for any wait that the turns of an event loop or a timer only suggest.
func (e *Explainer) isInferred(p *lane.Piece) bool {
	return isOpen(p) || p.Rule.Cause() == cause.Unknown && (p.Timeout || e.OnLoop && (p.Slice == nil || p.IsIdle()))
}

// piecesIn yields the pieces of the lane that have some time in an interval.
func (e *Explainer) piecesIn(during timeline.Interval) iter.Seq[*lane.Piece] {
	return func(yield func(*lane.Piece) bool) {
		first := sort.Search(len(e.lane), func(i int) bool { return e.lane[i].To > during.From })
		for i := first; i < len(e.lane) && e.lane[i].From < during.To && yield(&e.lane[i]); {
			i++
		}
	}
}

// freeIn returns how much of an interval the lane leaves out, or covers with pieces that give way.
func (e *Explainer) freeIn(during timeline.Interval, givesWay func(*lane.Piece) bool) time.Duration {
	free := during.Duration()
	for p := range e.piecesIn(during) {
		if !givesWay(p) {
			free -= p.Clip(during).Duration()
		}
	}
	return free
}

// longestIn returns the longest piece in an interval that passes a test, or nil.
func (e *Explainer) longestIn(during timeline.Interval, test func(*lane.Piece) bool) (longest *lane.Piece) {
	for p := range e.piecesIn(during) {
		if test(p) && (longest == nil || p.Clip(during).Duration() > longest.Clip(during).Duration()) {
			longest = p
		}
	}
	return longest
}

// overlay moves the found pieces into the lane, where that has nothing or a piece that gives way.
// Of found pieces that overlap, the one that begins first wins.
func (e *Explainer) overlay(givesWay func(*lane.Piece) bool) {
	if len(e.found) == 0 {
		return
	}
	slices.SortStableFunc(e.found, func(a, b lane.Piece) int { return cmp.Compare(a.From, b.From) })
	out, over := e.spare[:0], e.found.Clip(e.Interval)
	addUntil := func(until record.Time, under *lane.Piece) {
		for ; len(over) > 0 && over[0].From < until; over = over[1:] {
			p := over[0]
			if under != nil {
				head := *under
				head.To = p.From
				out = out.Add(head)
			}
			p.To = min(p.To, until)
			if out = out.Add(p); over[0].To > until {
				return
			}
		}
	}
	for i := range e.lane {
		p := &e.lane[i]
		addUntil(p.From, nil)
		if givesWay(p) {
			addUntil(blockedUntil(p), p)
		}
		out = out.Add(*p)
	}
	addUntil(e.To, nil)
	e.lane, e.spare, e.found = out, e.lane, e.found[:0]
}

// blockedUntil is the end of a piece, less any time in which its thread was waiting for a CPU.
func blockedUntil(p *lane.Piece) record.Time {
	if p.IsBlocked() {
		return p.Clamp(record.Wait{Record: p.Slice}.Runnable())
	}
	return p.To
}

// wakerOf returns the actor that ended a piece, a wait, or nobody.
func wakerOf(p *lane.Piece) lane.Actor {
	if !p.IsBlocked() {
		return p.Readier
	}
	waker, ok := record.Wait{Record: p.Slice}.Waker()
	if !ok || waker.PID != p.Thread.Process.PID {
		return lane.Actor{}
	}
	return lane.Actor{Thread: p.Thread.Process.Thread(waker.TID)}
}
