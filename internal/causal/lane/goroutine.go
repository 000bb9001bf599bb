package lane

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Goroutine appends what a goroutine did during a span that it began and ended.
// calls are the client spans that it is known to have been in meanwhile.
func (l Lane) Goroutine(actor Actor, span timeline.Interval, trace [16]byte, calls []timeline.Interval) Lane {
	w := walk{lane: l, process: actor.Thread.Process, span: span, trace: trace, calls: calls}
	seen := w.process.Sightings(actor.Goroutine)
	first := max(0, seen.Search(span.From)-1)
	if first == 0 && seen.Len() > 0 && span.From < w.process.Followed {
		w.beforeFollowed(record.Sighting{Record: seen.At(0)})
	}
	for i := first; i < seen.Len(); i++ {
		this := record.Sighting{Record: seen.At(i)}
		if this.Start() > span.To {
			if i == first && this.Event() == record.Left { // its arrival has expired
				w.present(this, span)
			}
			break
		}
		var next record.Sighting
		if i+1 < seen.Len() {
			next.Record = seen.At(i + 1)
		}
		w.step(this, next)
		if next.Record != nil && returnedUnseen(seen, i) {
			w.returned(this, next)
		}
	}
	return w.lane
}

// Visit appends what a goroutine did in an interval, at whose start it may have
// been parked.
func (l Lane) Visit(actor Actor, during timeline.Interval) Lane {
	seen, whole := actor.Thread.Process.Sightings(actor.Goroutine), during
	if i := seen.Search(during.From); i > 0 {
		whole.From = min(whole.From, seen.At(i-1).Start())
	}
	return append(l, Lane(nil).Goroutine(actor, whole, [16]byte{}, nil).Clip(during)...)
}

type walk struct {
	lane    Lane
	process *timeline.Process
	span    timeline.Interval
	trace   [16]byte
	calls   []timeline.Interval
	ticks   ticks
}

// beforeFollowed covers a wait that began before goroutines came into view. The
// goroutine still says why it last parked, and it cannot have run while none of
// its process's threads did.
func (w *walk) beforeFollowed(first record.Sighting) {
	if first.Event() != record.Arrived {
		return
	}
	const wakingUp = 4 * time.Millisecond
	away := timeline.Interval{From: max(w.span.From, w.process.Timeline().Covered().From), To: first.Start()}
	for run := range w.process.Runs(timeline.Interval{From: away.From, To: w.process.Followed}) {
		if run.Start() < away.To.Add(-wakingUp) {
			away.From = max(away.From, min(run.End(), w.process.Followed))
		}
	}
	switch park := first.Park(); {
	case park == record.ParkSleep && first.Due().Sub(away.To).Abs() < wakingUp,
		park == record.ParkNetwork && first.Prompt():
		w.wait(park, away, 0, 0.1)
	}
}

// step covers a sighting's stretch, and the time from there to the next one's.
func (w *walk) step(this, next record.Sighting) {
	stretch := timeline.Of(this.Record)
	if this.Event() == record.Left && next.Record != nil {
		stretch.To = min(stretch.To, next.End()) // noticed after it had moved on
	}
	// The goroutine was running when it began the span, and when it ended it.
	own := stretch
	switch {
	case this.Owns():
	case this.Event() == record.Left && stretch.Contains(w.span.To) && !this.Prompt():
		own.To = w.span.To
	case this.Event() == record.Passed:
		if this.Roaming() || !stretch.Contains(w.span.From) || !stretch.Contains(w.span.To) {
			own.To = own.From
		}
	case this.Event() != record.Left && stretch.Contains(w.span.From):
		own.From = w.span.From
	default:
		own.To = own.From
	}
	w.present(this, own)

	if isThere(this) {
		switch {
		case next.Record == nil:
			w.present(this, timeline.Interval{From: this.End(), To: w.span.To})
		case next.TID() == this.TID() && (next.Event() == record.Left || next.Event() == record.Stays):
			w.present(this, timeline.Interval{From: this.End(), To: next.Start()})
		}
		return
	}
	if next.Record == nil || next.Event() == record.Left || next.Event() == record.Stays {
		if this.Park() == record.ParkSleep { // its return was missed
			w.wait(record.ParkSleep, timeline.Interval{From: stretch.To, To: this.Due()}, 0, 0.01)
		}
		return
	}
	away := timeline.Interval{From: stretch.To, To: next.Start()}
	if this.Prompt() {
		away.From = stretch.From
	}
	if next.Prompt() {
		away.To = next.End()
	}
	w.parked(this, next, away)
}

// returnedUnseen reports whether a goroutine's next sighting, after it left one thread,
// is on another that it was never seen to leave. It was away between two looks at that one.
func returnedUnseen(seen timeline.Records, i int) bool {
	const mostVisits = 32
	this, next := record.Sighting{Record: seen.At(i)}, record.Sighting{Record: seen.At(i + 1)}
	if isThere(this) || next.Event() != record.Left && next.Event() != record.Stays {
		return false
	}
	for j := i; j >= max(0, i-mostVisits); j-- {
		if s := (record.Sighting{Record: seen.At(j)}); s.TID() == next.TID() && !s.Roaming() {
			return isThere(s)
		}
	}
	return false
}

func isThere(s record.Sighting) bool { return s.Event() == record.Arrived || s.Event() == record.Stays }

// returned covers such a goroutine's time from the first look at its thread, or from
// its span's start.
func (w *walk) returned(left, next record.Sighting) {
	thread := w.process.Thread(next.TID())
	if thread == nil {
		return
	}
	slices := thread.Slices()
	if i := slices.Search(left.End()); left.End() <= w.span.From {
		w.present(next, timeline.Interval{From: w.span.From, To: next.Start()})
	} else if i < slices.Len() {
		w.present(next, timeline.Interval{From: slices.Time(i), To: next.Start()})
	}
}

func (w *walk) present(s record.Sighting, during timeline.Interval) {
	if thread := w.process.Thread(s.TID()); thread != nil {
		if during = during.Clip(w.span); during.Duration() > 0 {
			w.lane = w.lane.Thread(thread, during, 0)
		}
	}
}

func (w *walk) wait(park record.Park, during timeline.Interval, socket record.Object, doubt float64) {
	w.lane = w.lane.add(Piece{Interval: during.Clip(w.span), Park: park, Socket: socket, Doubt: doubt})
}

// parked covers the time between a departure and the next arrival.
func (w *walk) parked(left, back record.Sighting, away timeline.Interval) {
	// If it began the span while it seemed away, it has parked anew, unseen.
	if !away.Overlaps(w.span) || away.From < w.span.From.Add(-hair) && away.To > w.span.From.Add(hair) {
		return
	}
	// Between the two, the goroutine may have run and parked again unseen.
	unseen := back.Switches() - left.Switches()
	if back.Event() == record.Passed && unseen > 0 {
		unseen--
	}
	// One that has exited no longer says why it last parked. Each growth of its
	// stack counts as a switch too.
	const onTheWayOut = 3
	same := unseen == 0 || back.Park() == left.Park() || back.Park() == record.ParkDead && unseen <= onTheWayOut
	switch park := left.Park(); {
	case park == record.ParkSleep:
		w.slept(left, back, away, unseen)
	case park == record.ParkChannel:
		w.onChannel(left, back, away, unseen)
	case park == record.ParkLock && same && w.onReadier(back, away, unseen):
	case (park == record.ParkLock || park == record.ParkGC) && same:
		// The end of it was spent runnable, and nothing shows how much.
		w.wait(park, away, 0, 0.06)
	case unseen > 1: // one can be the growth of its stack
	case park == record.ParkNetwork:
		w.onPoller(left, back, away)
	case park == record.ParkRunnable && unseen == 0:
		w.runnable(back, away, 0.05)
	}
}

func (w *walk) slept(left, back record.Sighting, away timeline.Interval, unseen uint8) {
	due := left.Due()
	if due == 0 {
		if unseen == 0 {
			w.wait(record.ParkSleep, away, 0, 0.15)
		}
		return
	}
	due = max(away.From, min(due, away.To))
	w.wait(record.ParkSleep, timeline.Interval{From: away.From, To: due}, 0, 0.01)
	sameSleep := back.Event() == record.Arrived && back.Park() == record.ParkSleep && back.Due() == left.Due()
	if unseen == 0 || unseen == 1 && sameSleep || away.To.Sub(due) < handOff {
		w.runnable(back, timeline.Interval{From: due, To: away.To}, 0.03)
	}
}

// onPoller covers a wait in Go's poller, which also serves pipes and terminals.
// The goroutine's call on its return says when the socket became ready.
func (w *walk) onPoller(left, back record.Sighting, away timeline.Interval) {
	const retry = 100 * time.Microsecond
	wait := Piece{Interval: away, Park: record.ParkNetwork, Socket: left.Socket(), Sending: left.Sending(), Doubt: 0.02}
	if thread := w.process.Thread(back.TID()); thread != nil {
		transfers := thread.Transfers()
		if i := transfers.Search(back.End()); i < transfers.Len() {
			t := record.Transfer{Record: transfers.At(i)}
			if !t.IsSend() && (t.Socket() == wait.Socket || wait.Socket == 0 && back.Prompt() && t.End().Sub(back.End()) < retry) {
				wait.Socket, wait.To = t.Socket(), max(away.From, min(t.Start(), away.To))
			}
		}
	}
	if wait.Socket == 0 && !w.process.Timeline().Lacks(timeline.Sockets, away) {
		return
	} else if wait.Socket == 0 {
		wait.Doubt = 0.25
	}
	ready := wait.To
	wait.Interval = wait.Clip(w.span)
	w.lane = w.lane.add(wait)
	w.runnable(back, timeline.Interval{From: ready, To: away.To}, 0.03)
}

// runnable covers time in Go's run queues. Where the thread that took the
// goroutine up was itself kept from the CPU, that is the deeper reason.
func (w *walk) runnable(back record.Sighting, during timeline.Interval, doubt float64) {
	during = during.Clip(w.span)
	park := record.ParkRunnable
	if during.Duration() >= time.Millisecond && collects(w.process, during) {
		park = record.ParkGC
	}
	if thread := w.process.Thread(back.TID()); thread != nil && during.Duration() > 0 {
		for _, p := range Lane(nil).Thread(thread, during, doubt) {
			if p.Slice.Type() != record.TypeWait {
				continue
			}
			wait := record.Wait{Record: p.Slice}
			if !wait.Is(record.Throttled | record.Stopped) {
				p.From = max(p.From, wait.Runnable())
			}
			w.wait(park, timeline.Interval{From: during.From, To: min(p.From, p.To)}, 0, doubt)
			w.lane = w.lane.add(p)
		}
	}
	w.wait(park, during, 0, doubt)
}

// collects reports whether most of the ticks of an interval found a process in its
// garbage collector.
func collects(p *timeline.Process, during timeline.Interval) bool {
	var lead int
	for run := range p.Runs(during) {
		if run.Collecting() {
			lead++
		} else if run.EndsAtTick() {
			lead--
		}
	}
	return lead > 0
}
